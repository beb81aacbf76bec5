# The Morse potential, summed over all pairs of atoms.
ops:
  energy:
    inputs:
      position: float[N, 3] @Diff
      depth: float[] @Diff
      length: float[] @Diff
    outputs:
      total: float[]
    formula: |
      r[i, j] = norm(position[i, k] - position[j, k] for k in 3)
      total = sum(depth * (1 - exp(length - r[i, j]))**2 for i in N for j in range(i))
