doc: Recurrences from rendering, audio, sequence models and time stepping.
ops:
  volume_rendering:
    doc: NeRF's compositing of samples along a ray (Mildenhall and others, 2020).
    inputs:
      density: float[..., S] @Diff
      colour: float[..., S, 3] @Diff
      spacing: float[..., S]
    outputs:
      pixel: float[..., 3]
    formula: |
      clear[s] = exp(-density[s] * spacing[s])
      light[s:S] = light[s-1] * clear[s-1] if s > 0 else 1
      pixel[k] = sum(light[s] * (1 - clear[s]) * colour[s, k] for s in S)

  biquad:
    doc: A second-order filter in direct form I, with coefficients for each signal.
    inputs:
      x: float[..., T] @Diff
      b: float[..., 3] @Diff
      a: float[..., 2] @Diff
    outputs:
      y: float[..., T]
    formula: y[t] = sum(b[k] * x[t-k] for k in 3 if t >= k) - sum(a[k] * y[t-1-k] for k in 2 if t > k)

  compressor:
    doc: A feed-forward compressor with separate attack and release (Giannoulis, Massberg and Reiss, 2012).
    inputs:
      x: float[..., T] @Diff
      threshold: float[...] @Diff
      slope: float[...] @Diff
      attack: float[...] @Diff
      release: float[...] @Diff
    outputs:
      y: float[..., T]
    formula: |
      excess[t] = slope * softplus(log(x[t]**2 + 1e-6) - threshold)
      before[t:T] = reduction[t-1] if t > 0 else 0
      reduction[t] = before[t] + (attack if excess[t] > before[t] else release) * (excess[t] - before[t])
      y[t] = x[t] * exp(-reduction[t])

  gated_linear_unit:
    doc: Griffin's real-gated linear recurrent unit (De and others, 2024).
    inputs:
      x: float[..., T, D] @Diff
      recurrence_gate: float[..., T, D] @Diff
      input_gate: float[..., T, D] @Diff
      rate: float[D] @Diff
    outputs:
      h: float[..., T, D]
    formula: |
      a[t, d] = exp(-8 * softplus(rate[d]) * sigmoid(recurrence_gate[t, d]))
      h[t, d] = (a[t, d] * (h[t-1, d] if t > 0 else 0)
                 + sqrt(1 - a[t, d]**2) * sigmoid(input_gate[t, d]) * x[t, d])

  gru:
    doc: A gated recurrent unit (Cho and others, 2014) whose inputs are already projected.
    inputs:
      x: float[..., T, 3, H] @Diff
      W: float[3, H, H] @Diff
      h0: float[..., H] @Diff
    outputs:
      h: float[..., T, H]
    formula: |
      before[t:T, j] = h[t-1, j] if t > 0 else h0[j]
      mixed[t, g, i] = sum(W[g, i, j] * before[t, j] for j in H)
      reset[t, i] = sigmoid(x[t, 0, i] + mixed[t, 0, i])
      update[t, i] = sigmoid(x[t, 1, i] + mixed[t, 1, i])
      new[t, i] = tanh(x[t, 2, i] + reset[t, i] * mixed[t, 2, i])
      h[t, i] = new[t, i] + update[t, i] * (before[t, i] - new[t, i])

  delta_rule:
    doc: Linear attention with a gated delta rule (Yang, Kautz and Hatamizadeh, 2025).
    inputs:
      query: float[..., T, H, K] @Diff
      key: float[..., T, H, K] @Diff
      value: float[..., T, H, V] @Diff
      decay: float[..., T, H] @Diff
      rate: float[..., T, H] @Diff
    outputs:
      y: float[..., T, H, V]
    formula: |
      faded[t, h, k:K, v:V] = decay[t, h] * (state[t-1, h, k, v] if t > 0 else 0)
      error[t, h, v] = value[t, h, v] - sum(faded[t, h, k, v] * key[t, h, k] for k in K)
      state[t, h, k, v] = faded[t, h, k, v] + rate[t, h] * key[t, h, k] * error[t, h, v]
      y[t, h, v] = sum(state[t, h, k, v] * query[t, h, k] for k in K)

  acoustic_wave:
    doc: Leapfrog steps of the wave equation on a grid with fixed walls, as in full-waveform inversion.
    inputs:
      start: float[..., Y, X] @Diff
      speed: float[Y, X] @Diff
    attrs:
      steps: int
    outputs:
      end: float[..., Y, X]
    formula: |
      now[t:steps, y, x] = u[t-1, y, x] if t > 0 else start[y, x]
      past[t:steps, y, x] = u[t-2, y, x] if t > 1 else start[y, x]
      around[t, y:Y, x:X] = ((now[t, y-1, x] if y > 0 else 0) + (now[t, y+1, x] if y < Y - 1 else 0)
                             + (now[t, y, x-1] if x > 0 else 0) + (now[t, y, x+1] if x < X - 1 else 0))
      u[t, y, x] = 2 * now[t, y, x] - past[t, y, x] + speed[y, x]**2 * (around[t, y, x] - 4 * now[t, y, x])
      end[y, x] = u[steps - 1, y, x]

  lorenz:
    doc: Euler steps of the Lorenz system, for an ensemble of starts and parameters.
    inputs:
      start: float[..., 3] @Diff
      parameters: float[..., 3] @Diff
    attrs:
      steps: int
      dt: float = 0.002
    outputs:
      end: float[..., 3]
    formula: |
      p[t:steps, k:3] = position[t-1, k] if t > 0 else start[k]
      velocity[t] = [parameters[0] * (p[t, 1] - p[t, 0]),
                     p[t, 0] * (parameters[1] - p[t, 2]) - p[t, 1],
                     p[t, 0] * p[t, 1] - parameters[2] * p[t, 2]]
      position[t, k] = p[t, k] + dt * velocity[t, k]
      end[k] = position[steps - 1, k]
