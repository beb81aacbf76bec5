doc: Reductions of every kind, along every axis.
ops:
  every_kind:
    inputs:
      x: float[..., D] @Diff
    outputs:
      y: float[..., 7]
    formula: |
      y = [sum(x[d]**3 for d in D), mean(sin(x[d]) for d in D), prod(x[d] for d in D),
           max(x[d]**3 for d in D), min(sin(x[d]) for d in D), logsumexp(2 * x[d] for d in D),
           norm(x[d] for d in D)]

  matrix_axes:
    inputs:
      x: float[R, C] @Diff
    outputs:
      rows: float[R]
      columns: float[C]
      peaks: float[C]
      soft_peaks: float[C]
      total: float[]
      peak: float[]
    formula: |
      rows[r] = sum(sin(x[r, c]) for c in C)
      columns[c] = mean(x[r, c]**3 for r in R)
      peaks[c] = max(x[r, c]**3 for r in R)
      soft_peaks[c] = logsumexp(x[r, c] for r in R)
      total = sum(x[r, c] * rows[r] for r in R for c in C)
      peak = min(exp(x[r, c]) for r in R for c in C)

  cube_axes:
    inputs:
      x: float[A, B, C] @Diff
    outputs:
      first: float[B, C]
      middle: float[A, C]
      last: float[B, A]
      outer: float[B]
    formula: |
      first[b, c] = sum(x[a, b, c]**3 for a in A)
      middle[a, c] = norm(x[a, b, c] for b in B)
      last[b, a] = max(sin(x[a, b, c]) for c in C)
      outer[b] = mean(exp(x[a, b, c]) for a in A for c in C)

  chosen_axis:
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff
    attrs:
      dim: axis(D) = -1
    outputs:
      y: float[..., D]
      total: float[...]
    formula: |
      total = logsumexp(weight[d] * x[d] for d in D)
      y[d] = x[d] - total

  variance:
    inputs:
      x: float[..., D] @Diff
    attrs:
      dim: axis(D) = -1
    outputs:
      y: float[...]
    formula: |
      mean = mean(x[d] for d in D)
      y = mean((x[d] - mean)^2 for d in D)

  batch_norm:
    inputs:
      x: float[N, C, L] @Diff
      weight: float[C] @Diff
      bias: float[C] @Diff = 0
    outputs:
      y: float[N, C, L]
      variance: float[C]
    formula: |
      mean[c] = mean(x[n, c, l] for n in N for l in L)
      variance[c] = mean((x[n, c, l] - mean[c])**2 for n in N for l in L)
      y[n, c, l] = (x[n, c, l] - mean[c]) * rsqrt(variance[c] + 1e-5) * weight[c] + bias[c]

  group_norm:
    inputs:
      x: float[..., C, L] @Diff
      weight: float[C] @Diff
    attrs:
      groups: int
    sizes:
      G: C // groups
    requires:
      - groups > 0
      - C % groups == 0 and C > groups
    outputs:
      y: float[..., C, L]
    formula: |
      mean[g:groups] = mean(x[g*G + k, l] for k in G for l in L)
      variance[g] = mean((x[g*G + k, l] - mean[g])**2 for k in G for l in L)
      y[c, l] = (x[c, l] - mean[c // G]) * rsqrt(variance[c // G] + 1e-5) * weight[c]

  rows_then_columns:
    inputs:
      x: float[R, C] @Diff
    outputs:
      y: float[R, C]
    formula: |
      by_row[r, c] = exp(x[r, c]) / sum(exp(x[r, k]) for k in C)
      y[r, c] = by_row[r, c] / sum(by_row[k, c] for k in R)

  ranges_and_filters:
    inputs:
      x: float[N] @Diff
      keep: bool[N]
    outputs:
      prefix: float[N]
      suffix: float[N]
      neighbours: float[N]
      others: float[N]
      filtered: float[3]
    formula: |
      prefix[i] = sum(x[i] * sin(x[j]) for j in range(0, i))
      suffix[i] = logsumexp(x[j] for j in range(i, N))
      neighbours[i] = mean(x[j]**3 for j in range(max(i - 1, 0), min(i + 2, N)))
      others[i] = prod(x[j] for j in N if j != i)
      filtered = [sum(log(x[i]) for i in N if x[i] > 0), mean(x[i]**3 for i in N if keep[i]),
                  max(x[i] * x[j] for i in N for j in N if i < j)]
