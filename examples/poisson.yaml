doc: The ops of a physics-informed network for a nonlinear Poisson equation.
ops:
  wavelet:
    doc: An activation. The residual takes two derivatives of it, and training a third.
    inputs:
      x: float @Diff
    outputs:
      y: float
    formula: y = sin(2 * x) * exp(-x**2 / 8)
    order: 3

  residual:
    doc: How far `u` is from solving -Δu + u³ = f, where f makes sin(πx) sin(2πy) the solution.
    inputs:
      u: float[...] @Diff
      hessian: float[..., 2, 2] @Diff
      point: float[..., 2]
    outputs:
      error: float[...]
    formula: |
      solution = sin(pi * point[0]) * sin(2 * pi * point[1])
      source = 5 * pi**2 * solution + solution**3
      error = u**3 - sum(hessian[k, k] for k in 2) - source
    order: 1
