doc: Ops along one axis. Those that drop it also take a tuple of axes, or `None` for all.
ops:
  softmax: &keeps_axis
    doc: Exponentials that sum to one along `dim`. A row of nothing but `-inf` gives zeros, with no gradient.
    inputs:
      x: float[..., D] @Diff
    attrs:
      dim: axis(D) = -1
    outputs:
      y: float[..., D]
    formula: |
      top = stop_gradient(max(x[d] for d in D))
      e[d] = exp(x[d] - top)
      y[d] = 0 if top == -inf else e[d] / sum(e[k] for k in D)

  log_softmax:
    <<: *keeps_axis
    doc: The logarithm of the softmax along `dim`.
    formula: |
      top = stop_gradient(max(x[d] for d in D))
      y[d] = x[d] - top - log(sum(exp(x[k] - top) for k in D))

  sum: &drops_axis
    doc: The sum along `dim`.
    inputs:
      x: float[..., D] @Diff
    attrs:
      dim: axis(D) = None
    outputs:
      y: float[...]
    formula: y = sum(x[d] for d in D)

  mean:
    <<: *drops_axis
    doc: The mean along `dim`.
    formula: y = mean(x[d] for d in D)

  variance:
    <<: *drops_axis
    doc: The mean squared deviation along `dim`, without Bessel's correction.
    formula: y = mean((x[d] - tensor.mean(x))**2 for d in D)
