doc: Values that must stay integers, because they are subscripts.
ops:
  counts_and_powers:
    inputs:
      x: float[T] @Diff
      key: int[T]
    attrs:
      level: int = 1
    requires:
      - T >= 5 and level == 1
    outputs:
      compacted: float[T]
      halved: float[T // 2**level]
      scaled: float[T]
    formula: |
      count[t] = (count[t-1] if t > 0 else 0) + (key[t] % 2 == 0)
      seen[t] = key[t] % 3 == 1 or (t > 0 and seen[t-1])
      compacted[t] = x[count[t] % T]**2 * (2 if seen[t] else x[t])
      step = 2**level
      halved[i] = sin(x[i * step])
      scaled[t] = x[3**t % T] * x[t] * (2**(key[t] - 2) + (-1)**t + binomial(4, key[t] - 1) + binomial(5, 2))
