doc: Sums over a second long index, and small algebra.
constants:
  STENCIL: [1, -2, 1]
  MIX: [[0.5, 0, -1], [0, 1/3, sqrt(2)]]
  NEXT: [1, 2, 0]
ops:
  fixed_features:
    inputs:
      target: float[I, 3] @Diff
      source: float[J, 3] @Diff
      weight: float[J] @Diff
    outputs:
      y: float[I]
    formula: |
      kernel[i, j] = exp(-sum((target[i, k] - source[j, k])**2 for k in 3) / 4)
      y[i] = sum(kernel[i, j] * weight[j] for j in J)

  attention:
    inputs:
      query: float[I, D] @Diff
      key: float[J, D] @Diff
      value: float[J, D] @Diff
    outputs:
      y: float[I, D]
    formula: |
      score[i, j] = sum(query[i, d] * key[j, d] for d in D) / sqrt(D)
      total[i] = logsumexp(score[i, j] for j in J)
      y[i, d] = sum(exp(score[i, j] - total[i]) * value[j, d] for j in J)

  self_pairs:
    doc: The distance from a point to itself is zero, and the filter must keep its reciprocal out.
    inputs:
      position: float[N, 3] @Diff
      mass: float[N] @Diff
    outputs:
      force: float[N, 3]
      energy: float[]
    formula: |
      distance[i, j] = norm(position[i, k] - position[j, k] for k in 3)
      force[i, k] = sum(mass[j] * (position[j, k] - position[i, k]) / distance[i, j]**3 for j in N if j != i)
      energy = sum(mass[i] * mass[j] / distance[i, j] for i in N for j in range(0, i))

  linear:
    inputs:
      x: float[..., M, K] @Diff
      weight: float[K, N] @Diff
      bias: float[N] @Diff = 0.5
    outputs:
      y: float[..., M, N]
    formula: y[m, n] = tanh(sum(x[m, k] * weight[k, n] for k in K) + bias[n])

  diagonals:
    inputs:
      a: float[N, N] @Diff
      v: float[N] @Diff
    outputs:
      diagonal: float[N]
      trace: float[]
      lower: float[N]
      outer: float[N, N]
    formula: |
      diagonal[i] = a[i, i] * a[i, N - 1 - i]
      trace = sum(a[i, j] * a[j, i] for i in N for j in N)
      lower[i] = sum(a[i, j] * v[j] for j in range(0, i + 1))
      outer[i, j] = v[i] * v[j] + (a[i, i] if i == j else a[j, i])

  tables_and_lists:
    inputs:
      u: float[..., 3] @Diff
      v: float[..., 3] @Diff
      pick: int[...]
    outputs:
      cross: float[..., 3]
      mixed: float[..., 2]
      frame: float[..., 3, 2]
      picked: float[...]
    formula: |
      cross[i] = u[NEXT[i]] * v[NEXT[NEXT[i]]] - u[NEXT[NEXT[i]]] * v[NEXT[i]]
      mixed[r] = sum(MIX[r, k] * STENCIL[k] * cross[k] for k in 3)
      frame[i] = [u[i] * cross[i], v[i]**2]
      rotation = [[cos(u[0]), -sin(u[0])], [sin(u[0]), cos(u[0])]]
      picked = MIX[1, pick] * u[pick]**2 + rotation[pick % 2, 1] * v[NEXT[pick]]
