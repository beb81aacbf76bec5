doc: Sums of products, alone and inside larger formulas.
ops:
  matmul:
    inputs:
      a: float[M, K] @Diff
      b: float[K, N] @Diff
    outputs:
      c: float[M, N]
    formula: c[m, n] = sum(a[m, k] * b[k, n] for k in K)

  batched_matmul:
    inputs:
      a: float[..., M, K] @Diff
      b: float[..., K, N] @Diff
    outputs:
      c: float[..., M, N]
    formula: c[m, n] = sum(a[m, k] * b[k, n] for k in K)

  gelu_linear:
    doc: The second layer of a transformer's feed-forward block, whose operand is computed as it is read.
    inputs:
      x: float[M, K] @Diff
      weight: float[K, N] @Diff
      bias: float[N] @Diff
    outputs:
      y: float[M, N]
    formula: |
      hidden[m, k] = x[m, k] * (1 + erf(x[m, k] / sqrt(2))) / 2
      y[m, n] = sum(hidden[m, k] * weight[k, n] for k in K) + bias[n]

  conv2d:
    inputs:
      x: float[..., C, H, W] @Diff
      weight: float[F, C, R, S] @Diff
      bias: float[F] @Diff
    attrs:
      stride: int = 1
      padding: int = 0
    sizes:
      P: (H + 2*padding - R) // stride + 1
      Q: (W + 2*padding - S) // stride + 1
    requires:
      - stride > 0 and padding >= 0
    outputs:
      y: float[..., F, P, Q]
    formula: |
      padded[c, i:H + 2*padding, j:W + 2*padding] = (
          x[c, i - padding, j - padding] if 0 <= i - padding < H and 0 <= j - padding < W else 0)
      y[f, p, q] = bias[f] + sum(weight[f, c, r, s] * padded[c, stride*p + r, stride*q + s]
                                 for c in C for r in R for s in S)

  attention:
    doc: Scaled dot-product attention (Vaswani and others, 2017).
    inputs:
      query: float[..., S, D] @Diff
      key: float[..., T, D] @Diff
      value: float[..., T, E] @Diff
    attrs:
      causal: bool = False
    outputs:
      y: float[..., S, E]
    formula: |
      product[s, t] = sum(query[s, d] * key[t, d] for d in D) * rsqrt(D)
      score[s, t] = -inf if causal and t > s else product[s, t]
      weight[s, t] = exp(score[s, t] - logsumexp(score[s, u] for u in T))
      y[s, e] = sum(weight[s, t] * value[t, e] for t in T)
