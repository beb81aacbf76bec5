doc: Products of a kernel matrix and a vector (Rasmussen and Williams, 2006, section 4.2).
ops:
  matern_sum:
    doc: The Matérn 5/2 kernel between points in space.
    inputs:
      x: float[I, 3] @Diff
      y: float[J, 3] @Diff
      weight: float[J] @Diff
      lengthscale: float[] @Diff
    outputs:
      total: float[I]
    formula: |
      s[i, j] = sqrt(5) * norm(x[i, k] - y[j, k] for k in 3) / lengthscale
      kernel[i, j] = (1 + s[i, j] + s[i, j]**2 / 3) * exp(-s[i, j])
      total[i] = sum(kernel[i, j] * weight[j] for j in J)

  gaussian_sum:
    doc: The Gaussian kernel between feature vectors of any length.
    inputs:
      x: float[I, F] @Diff
      y: float[J, F] @Diff
      weight: float[J] @Diff
      lengthscale: float[] @Diff
    outputs:
      total: float[I]
    formula: |
      squared_distance[i, j] = sum((x[i, f] - y[j, f])**2 for f in F)
      total[i] = sum(exp(-squared_distance[i, j] / (2 * lengthscale**2)) * weight[j] for j in J)
