doc: Ops that usually get a hand-written kernel.
ops:
  layer_norm:
    doc: Gives the last axis zero mean and unit variance, then scales and shifts it.
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff = 1
      bias: float[D] @Diff = 0
    attrs:
      eps: float = 1e-5
    outputs:
      y: float[..., D]
    formula: y = (x - tensor.mean(x)) * rsqrt(tensor.variance(x) + eps) * weight + bias

  rms_norm:
    doc: Divides the last axis by its root mean square, then scales it.
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff = 1
    attrs:
      eps: float = 1e-6
    outputs:
      y: float[..., D]
    formula: |
      scale = rsqrt(mean(x[d]**2 for d in D) + eps)
      y[d] = x[d] * scale * weight[d]

  swiglu:
    doc: The gated unit of a transformer's feed-forward block, `silu(gate) * up`.
    inputs:
      gate: float @Diff
      up: float @Diff
    outputs:
      y: float
    formula: y = tensor.silu(gate) * up

  cross_entropy:
    doc: |
      One loss per row of logits, like PyTorch's `cross_entropy(..., reduction="none")` with the
      classes on the last axis. A row whose target is `ignore_index` has no loss and no gradient.
    inputs:
      logits: float[..., V] @Diff
      target: int[...]
    attrs:
      ignore_index: int = -100
      label_smoothing: float = 0
    requires:
      - 0 <= label_smoothing <= 1
    outputs:
      loss: float[...]
    formula: |
      total = logsumexp(logits[v] for v in V)
      # Without smoothing, a class masked with -inf must not turn the loss into 0 * inf.
      uniform = total - mean(logits[v] for v in V) if label_smoothing > 0 else 0
      loss = ((1 - label_smoothing) * (total - logits[target]) + label_smoothing * uniform
              if target != ignore_index else 0)

  rotary:
    doc: |
      Rotary position embedding: turns pair `p` of the last axis by the angle that has `cos[p]` and
      `sin[p]`. The pair is `(p, p + D/2)`, as in Llama, or `(2p, 2p + 1)` when `interleaved`, as in GPT-J.
    inputs:
      x: float[..., D] @Diff
      cos: float[..., D // 2] @Diff
      sin: float[..., D // 2] @Diff
    attrs:
      interleaved: bool = False
    sizes:
      P: D // 2
    requires:
      - D % 2 == 0
    outputs:
      y: float[..., D]
    formula: |
      halves[d:D] = (x[d] * cos[d] - x[d + P] * sin[d] if d < P
                     else x[d] * cos[d - P] + x[d - P] * sin[d - P])
      neighbours[d] = x[d] * cos[d // 2] + (-x[d + 1] if d % 2 == 0 else x[d - 1]) * sin[d // 2]
      y[d] = neighbours[d] if interleaved else halves[d]

  segment_softmax:
    doc: A softmax over the rows that share a `segment`, for each column. The ids may come in any order.
    inputs:
      score: float[E, H] @Diff
      segment: int[E]
    attrs:
      segments: int
    outputs:
      weight: float[E, H]
    formula: |
      total[n:segments, h] = logsumexp(score[e, h] for e in E if segment[e] == n)
      weight[e, h] = exp(score[e, h] - total[segment[e], h])

  morse_energy:
    doc: |
      Per-atom Morse energy over a neighbour list, faded to zero at the cutoff. `params` holds the
      well's steepness and its distance. Each pair's energy goes to `src`.
    inputs:
      pos: float[N, 3] @Diff
      params: float[2] @Diff
      src: int[E]
      dst: int[E]
    attrs:
      cutoff: float = 5
    outputs:
      energy: float[N]
    formula: |
      r[e] = norm(pos[dst[e], k] - pos[src[e], k] for k in 3)
      fade[e] = (cos(pi * r[e] / cutoff) + 1) / 2 if r[e] < cutoff else 0
      energy[src[e]] += fade[e] * (1 - exp(-params[0] * (r[e] - params[1])))**2

  gaussian_covariance:
    doc: |
      The covariance `R diag(exp(log_scale))² Rᵀ` of a 3D Gaussian splat. `R` is the rotation of the
      quaternion `(w, x, y, z)`, which may have any length but zero.
    inputs:
      quaternion: float[..., 4] @Diff
      log_scale: float[..., 3] @Diff
    outputs:
      covariance: float[..., 3, 3]
    formula: |
      q = linalg.unit(quaternion)
      w = q[0]
      x = q[1]
      y = q[2]
      z = q[3]
      R = [[1 - 2*(y*y + z*z), 2*(x*y - w*z), 2*(x*z + w*y)],
           [2*(x*y + w*z), 1 - 2*(x*x + z*z), 2*(y*z - w*x)],
           [2*(x*z - w*y), 2*(y*z + w*x), 1 - 2*(x*x + y*y)]]
      covariance[i, j] = sum(R[i, k] * R[j, k] * exp(2 * log_scale[k]) for k in 3)

  spherical_harmonics:
    doc: |
      The real spherical harmonics of degrees 0 to 3 in the direction of a non-zero `vector` (x, y, z).
      Degree `l` and order `m` are at `l*l + l + m`. They are orthonormal on the sphere, with z as the
      pole and no Condon-Shortley sign, so degree 1 is a positive multiple of (y, z, x).
    inputs:
      vector: float[..., 3] @Diff
    outputs:
      harmonics: float[..., 16]
    formula: |
      direction = linalg.unit(vector)
      x = direction[0]
      y = direction[1]
      z = direction[2]
      polynomial = [1,
                    y, z, x,
                    2*x*y, y*z, 3*z*z - 1, x*z, x*x - y*y,
                    y*(3*x*x - y*y), 2*x*y*z, y*(5*z*z - 1), z*(5*z*z - 3),
                    x*(5*z*z - 1), z*(x*x - y*y), x*(x*x - 3*y*y)]
      weight = [1,
                3, 3, 3,
                15/4, 15, 5/4, 15, 15/4,
                35/8, 105/4, 21/8, 7/4, 21/8, 105/4, 35/8]
      harmonics[k] = sqrt(weight[k] / (4*pi)) * polynomial[k]

  grid_sample:
    doc: |
      Bilinear samples of an image that is zero outside its borders, like PyTorch's 2-D `grid_sample`.
      `grid` holds (x, y) pairs. -1 and 1 are the image's outer edges, or the centres of its outer
      pixels with `align_corners`.
    inputs:
      x: float[..., C, H, W] @Diff
      grid: float[..., OH, OW, 2] @Diff
    attrs:
      align_corners: bool = False
    outputs:
      y: float[..., C, OH, OW]
    formula: |
      u[i, j] = (grid[i, j, 0] + 1) * (W - 1) / 2 if align_corners else ((grid[i, j, 0] + 1) * W - 1) / 2
      v[i, j] = (grid[i, j, 1] + 1) * (H - 1) / 2 if align_corners else ((grid[i, j, 1] + 1) * H - 1) / 2
      column[i, j, b:2] = int(floor(u[i, j])) + b
      row[i, j, a:2] = int(floor(v[i, j])) + a
      across[i, j] = [1 - (u[i, j] - floor(u[i, j])), u[i, j] - floor(u[i, j])]
      down[i, j] = [1 - (v[i, j] - floor(v[i, j])), v[i, j] - floor(v[i, j])]
      y[c, i, j] = sum(down[i, j, a] * across[i, j, b] * x[c, row[i, j, a], column[i, j, b]]
                       for a in 2 for b in 2 if 0 <= row[i, j, a] < H and 0 <= column[i, j, b] < W)
