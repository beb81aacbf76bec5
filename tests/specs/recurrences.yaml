doc: Statements that read earlier steps.
ops:
  both_directions:
    inputs:
      a: float[..., T] @Diff
      b: float[..., T] @Diff
      start: float[...] @Diff = 1
    outputs:
      forwards: float[..., T]
      backwards: float[..., T]
    formula: |
      forwards[t] = a[t] * (forwards[t-1] if t > 0 else start) + b[t]
      backwards[t] = sin(forwards[t] + a[t] * (backwards[t+1] if t < T - 1 else 0))

  two_steps_back:
    inputs:
      x: float[T] @Diff
      c: float[2] @Diff
    requires:
      - T >= 5
    outputs:
      last: float[]
      running_peak: float[T]
    formula: |
      h[t] = x[t] + (c[0] * h[t-1] if t >= 1 else 0) + (c[1] * tanh(h[t-2]) if t >= 2 else 0)
      last = h[T - 1]
      running_peak[t] = max(h[t], running_peak[t-1]) if t > 0 else h[t]

  coupled:
    doc: A pendulum, whose velocity reads the angle that a later statement defines.
    inputs:
      push: float[T, D] @Diff
      initial: float[D] @Diff
    attrs:
      step: float = 0.5
    outputs:
      angle: float[T, D]
    formula: |
      before[t:T, d] = angle[t-1, d] if t > 0 else initial[d]
      pull[t] = mean(before[t, d] for d in D)
      velocity[t, d] = (velocity[t-1, d] if t > 0 else 0) + step * (push[t, d] - sin(before[t, d] - pull[t]))
      angle[t, d] = before[t, d] + step * velocity[t, d]
