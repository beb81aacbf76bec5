doc: Names that mean something else to C++, CUDA, SymPy, YAML or the language itself.
functions:
  erf(x): x / (1 + abs(x))
ops:
  template:
    inputs:
      double: float[I, N] @Diff
      θ: float[N] @Diff
      exp: float[] @Diff
      E: float[I] @Diff
    attrs:
      gamma: float = 1e-1
      switch: on | no = on
    outputs:
      float: float[I, N]
      threadIdx: float[I]
    formula: |
      int[this] = exp(exp * θ[this])
      sum[S] = sum(double[S, new] * int[new] for new in N)
      λ = gamma if switch == "on" else -gamma
      threadIdx[auto] = erf(sum[auto]) * E[auto]
      float[i, NULL] = λ * double[i, NULL] * threadIdx[i]
