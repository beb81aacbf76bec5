doc: Layers of graph networks.
ops:
  graph_attention:
    doc: The attention and aggregation of GAT (Veličković et al., 2018), after its linear layer.
    inputs:
      x: float[N, H, F] @Diff
      a_src: float[H, F] @Diff
      a_dst: float[H, F] @Diff
      src: int[E]
      dst: int[E]
    attrs:
      slope: float = 0.2
    outputs:
      y: float[N, H, F]
    formula: |
      sender[n, h] = sum(x[n, h, f] * a_src[h, f] for f in F)
      receiver[n, h] = sum(x[n, h, f] * a_dst[h, f] for f in F)
      raw[e, h] = sender[src[e], h] + receiver[dst[e], h]
      score[e, h] = raw[e, h] if raw[e, h] > 0 else slope * raw[e, h]
      total[n:N, h] = logsumexp(score[e, h] for e in E if dst[e] == n)
      y[dst[e], h, f] += exp(score[e, h] - total[dst[e], h]) * x[src[e], h, f]
