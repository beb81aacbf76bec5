doc: Every function, branch and operator. An op packs many cases, since each op costs a compile per pass.
constants:
  HALF_PI: pi / 2
  DEGREE: 3
functions:
  square(x): x * x
  blend(a, b, t): a + (b - a) * square(t)
  safe_log(x): log(x) if x > 0 else 0
ops:
  exponentials:
    inputs:
      x: float @Diff
    outputs:
      y: float[..., 15]
    formula: |
      positive = x*x + 0.25
      y = [exp(x), expm1(x), log(positive), log1p(positive), log2(positive), log10(positive),
           sqrt(positive), rsqrt(positive), cbrt(x), erf(x), erfc(x), sigmoid(x), softplus(x),
           2**x, positive**x]

  trigonometry:
    inputs:
      x: float @Diff
    outputs:
      y: float[..., 14]
    formula: |
      y = [sin(x), cos(x), tan(x / 2), asin(x / 2), acos(x / 2), atan(x), sinh(x), cosh(x), tanh(x),
           asinh(x), acosh(x*x + 1.5), atanh(x / 2), sinc(3 * x), sin(HALF_PI - x)]

  two_arguments:
    inputs:
      a: float @Diff
      b: float @diff
    attrs:
      exponent: float = 2.5
      count: int = 3
    outputs:
      y: float[..., 14]
    formula: |
      y = [atan2(a, b), hypot(a, b), logaddexp(a, b), min(a, b) * a, max(a, b) * b, a / b,
           abs(a)**b, abs(a)**exponent, a**count, a**-2, -a^2 + b^DEGREE * 2, 2^-a^2,
           a % 0.37 * b, a // b * a]

  kinks_and_steps:
    inputs:
      x: float @Diff
      limit: float @DIFF
    outputs:
      y: float[..., 10]
    formula: |
      y = [abs(x) * x, sign(x) * x*x, floor(3 * x) * x, ceil(3 * x) * x, round(3 * x) * x,
           int(3 * x) * x, relu(x)**2, clamp(x, -0.5, 0.8)**2, clamp(x, -abs(limit), abs(limit)) * x,
           min(x, inf) * max(limit, -inf)]

  textbook_spellings:
    doc: Each of these is rewritten to a stable function, which must not change its value.
    inputs:
      a: float @Diff
      x: float @Diff
    outputs:
      y: float[..., 8]
    formula: |
      y = [a / (1 + exp(x)), a / (exp(-x) + 1), log(1 + exp(x)), log(exp(a * x) + 1), exp(x) - 1,
           1 - exp(-x), log(1 + x*x), log(x*x + 1) / (2 + exp(a))]

  branches:
    inputs:
      x: float @Diff
      z: float @Diff
      keep: bool[...]
    attrs:
      low: float = -0.9
      high: float = -low
    outputs:
      nested: float
      chained: float
      logical: float
      earlier: float
      masked: float
      helped: float
      detached: float
    formula: |
      nested = x*z if x > 0 else (sin(x) if z <= 0 else exp(z))
      chained = where(low < x <= high, x*x, z**3)
      inside = x >= 0 and not z < 0 or x != x
      logical = x * x * z if inside else z * (x > z)
      root = sqrt(x)
      earlier = root * z if x > 0 else x
      masked = x * z if keep else 0
      helped = blend(x, z, safe_log(x))
      detached = x * x * stop_gradient(sin(x * z))

  polynomial_families:
    inputs:
      x: float @Diff
    outputs:
      bessel: float[..., 5]
      polynomials: float[..., 5, 4]
      counted: float
    formula: |
      bessel[l] = jn(l, 4 * x) + jn(DEGREE, jn_zero(l, 2) * x)
      polynomials[n] = [legendre(n, x), chebyshevt(n, x), hermite(n, x) / 8, laguerre(n, x)]
      counted = sum(binomial(4, k) * x**k / factorial(k + 1) for k in 5)

  third_order:
    inputs:
      x: float[..., D] @Diff
      w: float[D] @Diff
    outputs:
      y: float[..., D]
      total: float[...]
    formula: |
      total = sum(exp(w[d] * x[d]) for d in D)
      y[d] = tanh(x[d]) / total if x[d] > 0 else w[d] * x[d]**3
    order: 3

  first_order:
    inputs:
      x: float @Diff
      scale: float
    outputs:
      y: float
    formula: y = scale * sin(x)
    order: 1
