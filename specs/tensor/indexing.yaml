doc: Ops that pick elements.
ops:
  gather:
    doc: An embedding lookup, like `numpy.take`. The axes of `indices` replace `dim`. No index may be negative.
    inputs:
      x: float[..., N] @Diff
      indices: int[*I]
    attrs:
      dim: axis(N) = 0
    outputs:
      y: float[..., *I]
    formula: y[i] = x[indices[i]]

  index_select:
    doc: The slices along `dim` that `indices` lists. An index may repeat, but not be negative.
    inputs:
      x: float[..., N] @Diff
      indices: int[I?]
    attrs:
      dim: axis(N) = 0
    outputs:
      y: float[..., I]
    formula: y = gather(x, indices)

  tril:
    doc: Zeroes the elements above the `k`-th diagonal of each matrix.
    inputs:
      x: float[..., M, N] @Diff
    attrs:
      k: int = 0
    outputs:
      y: float[..., M, N]
    formula: y[i, j] = x[i, j] if j - i <= k else 0
