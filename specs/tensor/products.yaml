doc: Matrix products and attention.
ops:
  matmul:
    doc: The matrix product. Batch axes broadcast, and a vector is one row of `a` or one column of `b`.
    inputs:
      a: float[..., M?, K] @Diff
      b: float[..., K, N?] @Diff
    outputs:
      y: float[..., M?, N?]
    formula: y[m, n] = sum(a[m, k] * b[k, n] for k in K)

  scaled_dot_product_attention:
    doc: |
      Attention of `H` query heads, of which each run of `H // G` shares one of the `G` key heads. `mask` is
      added to the scores, and with `causal` query `s` sees only the keys up to `s`. A query that sees no key
      gives zeros.
    inputs:
      query: float[..., H?, S, D] @Diff
      key: float[..., G?, T, D] @Diff
      value: float[..., G?, T, E] @Diff
      mask: float[..., H or 1, S or 1, T or 1] @Diff = 0
    attrs:
      scale: float = rsqrt(max(D, 1))
      causal: bool = False
    requires:
      - G > 0 and H % G == 0
    outputs:
      y: float[..., H?, S, E]
    formula: |
      product[h, s, t] = sum(query[h, s, d] * key[h // (H // G), t, d] for d in D)
      score[h, s, t] = -inf if causal and t > s else scale * product[h, s, t] + mask[h, s, t]
      weight = tensor.softmax(score)
      y[h, s, e] = sum(weight[h, s, t] * value[h // (H // G), t, e] for t in T)
