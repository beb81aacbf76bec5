doc: Functions of each element.
ops:
  abs: &unary
    doc: The absolute value. Its slope at 0 is 0.
    inputs:
      x: float @Diff
    outputs:
      y: float
    formula: y = abs(x)

  sqrt:
    <<: *unary
    doc: The square root.
    formula: y = sqrt(x)

  exp:
    <<: *unary
    doc: The exponential.
    formula: y = exp(x)

  expm1:
    <<: *unary
    doc: The exponential less one, accurate near 0.
    formula: y = expm1(x)

  log:
    <<: *unary
    doc: The natural logarithm.
    formula: y = log(x)

  log2:
    <<: *unary
    doc: The logarithm to base 2.
    formula: y = log2(x)

  log10:
    <<: *unary
    doc: The logarithm to base 10.
    formula: y = log10(x)

  sin:
    <<: *unary
    doc: The sine.
    formula: y = sin(x)

  cos:
    <<: *unary
    doc: The cosine.
    formula: y = cos(x)

  tanh:
    <<: *unary
    doc: The hyperbolic tangent.
    formula: y = tanh(x)

  relu:
    <<: *unary
    doc: The rectified linear unit. Its slope at 0 is 0.
    formula: y = relu(x)

  sigmoid:
    <<: *unary
    doc: The logistic function.
    formula: y = sigmoid(x)

  silu:
    <<: *unary
    doc: The sigmoid linear unit, or swish.
    formula: y = x * sigmoid(x)

  gelu:
    <<: *unary
    doc: The Gaussian error linear unit. Unlike PyTorch's, it takes the `tanh` form by default.
    attrs:
      approximate: tanh | none = tanh
    formula: |
      u = tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)) if approximate == "tanh" else erf(x / sqrt(2))
      y = x * (1 + u) / 2

  leaky_relu:
    <<: *unary
    doc: A rectifier that scales negative values. Its slope at 0 is 1.
    attrs:
      negative_slope: float = 0.01
    formula: y = x if x >= 0 else negative_slope * x

  elu:
    <<: *unary
    doc: The exponential linear unit. Its slope at 0 is 1.
    attrs:
      alpha: float = 1
    formula: y = x if x >= 0 else alpha * expm1(x)

  clamp:
    <<: *unary
    doc: Limits each element to a range. The gradient passes at both bounds.
    attrs:
      min_value: float = -inf
      max_value: float = inf
    formula: y = clamp(x, min_value, max_value)
