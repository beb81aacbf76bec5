doc: Losses, layers and densities of computer vision.
ops:
  focal_loss:
    doc: The loss of RetinaNet (Lin et al., 2017), for labels of 0 or 1.
    inputs:
      logit: float @Diff
      label: float
    attrs:
      alpha: float = 0.25
    outputs:
      loss: float
    formula: |
      p = sigmoid(logit)
      miss = label * (1 - p) + (1 - label) * p
      loss = (alpha * label + (1 - alpha) * (1 - label)) * miss**2 * (softplus(logit) - label * logit)

  distance_iou:
    doc: The Distance-IoU loss between boxes given by two corners (Zheng et al., 2020).
    inputs:
      a: float[..., 4] @Diff
      b: float[..., 4] @Diff
    outputs:
      loss: float
    formula: |
      overlap = prod(relu(min(a[k + 2], b[k + 2]) - max(a[k], b[k])) for k in 2)
      union = prod(a[k + 2] - a[k] for k in 2) + prod(b[k + 2] - b[k] for k in 2) - overlap
      apart = sum(((a[k] + a[k + 2] - b[k] - b[k + 2]) / 2)**2 for k in 2)
      diagonal = sum((max(a[k + 2], b[k + 2]) - min(a[k], b[k]))**2 for k in 2)
      loss = 1 - overlap / union + apart / diagonal

  group_norm_silu:
    doc: The normalisation and activation of a diffusion U-Net's block, with the channels already in groups.
    inputs:
      x: float[..., G, C, P] @Diff
      weight: float[G, C] @Diff
      bias: float[G, C] @Diff
    outputs:
      y: float[..., G, C, P]
    formula: |
      centre[g] = mean(x[g, c, p] for c in C for p in P)
      variance[g] = mean((x[g, c, p] - centre[g])**2 for c in C for p in P)
      z[g, c, p] = (x[g, c, p] - centre[g]) * rsqrt(variance[g] + 1e-5) * weight[g, c] + bias[g, c]
      y[g, c, p] = z[g, c, p] * sigmoid(z[g, c, p])

  colour_mixture:
    doc: The log density of a colour under a mixture of axis-aligned Gaussians, up to a constant.
    inputs:
      colour: float[..., 3] @Diff
      centre: float[K, 3] @Diff
      log_scale: float[K, 3] @Diff
      log_weight: float[K] @Diff
    outputs:
      density: float
    formula: |
      z[k, d] = (colour[d] - centre[k, d]) * exp(-log_scale[k, d])
      density = logsumexp(log_weight[k] - sum(z[k, d]**2 / 2 + log_scale[k, d] for d in 3) for k in K)
