doc: The state-space scans of Mamba and Mamba-3. Their backward passes replay the states, and never store them all.
ops:
  selective_scan:
    doc: Mamba's selective scan, with `N` states for each of the `D` channels.
    inputs:
      x: float[..., T, D] @Diff
      dt: float[..., T, D] @Diff
      A: float[D, N] @Diff
      B: float[..., T, N] @Diff
      C: float[..., T, N] @Diff
    outputs:
      y: float[..., T, D]
    formula: |
      h[t, d, n] = exp(dt[t, d] * A[d, n]) * (h[t-1, d, n] if t > 0 else 0) + dt[t, d] * x[t, d] * B[t, n]
      y[t, d] = sum(h[t, d, n] * C[t, n] for n in N)

  moments: &moments
    doc: |
      The first and second moments of Mamba-3's rotated states over the first `valid_len` steps, as in
      burn-mamba. Time runs over `N` chunks of `L` steps. Angle `i` turns the pair `(2i, 2i + 1)` when
      `pairwise`, and otherwise `(i, R/2 + i)`; the other coordinates pass through.
    inputs: &inputs
      xhat: float[..., N, L, C, H, P] @Diff
      bhat: float[..., N, L, C, H, R] @Diff
      da: float[..., N, L, H] @Diff
      rot: float[..., N * L, H, A] @Diff
      initial: float[..., H, P, R] @Diff
    attrs:
      valid_len: int
      pairwise: bool = True
    requires:
      - 0 <= valid_len <= N * L
      - 2 * A <= R
    outputs:
      m2: float[..., H, R, R]
      m1: float[..., H, R]
    formula: |
      state[t:N * L, h, p, r] = (
          exp(da[t // L, t % L, h]) * (state[t-1, h, p, r] if t > 0 else initial[h, p, r])
          + sum(xhat[t // L, t % L, c, h, p] * bhat[t // L, t % L, c, h, r] for c in C))
      is_first[r:R] = r % 2 == 0 if pairwise else r < R // 2
      pair[r:R] = r // 2 if pairwise else r if is_first[r] else r - R // 2
      gap = 1 if pairwise else R // 2
      angle[t, h, r] = rot[t, h, pair[r]]
      partner[t, h, p, r:R] = state[t, h, p, r + gap] if is_first[r] else -state[t, h, p, r - gap]
      z[t, h, p, r] = (state[t, h, p, r] * cos(angle[t, h, r]) + partner[t, h, p, r] * sin(angle[t, h, r])
                       if pair[r] < A else state[t, h, p, r])
      m1[h, r] = sum(z[t, h, p, r] for t in N * L for p in P if t < valid_len)
      m2[h, r, s] = sum(z[t, h, p, r] * z[t, h, p, s] for t in N * L for p in P if t < valid_len)

  moments_quaternion:
    <<: *moments
    doc: |
      Like `moments`, but quaternion `j` of `rot`, as (w, x, y, z), multiplies the `j`-th block of four
      coordinates from the left.
    inputs:
      <<: *inputs
      rot: float[..., N * L, H, J, 4] @Diff
    attrs:
      valid_len: int
    requires:
      - 0 <= valid_len <= N * L
      - 4 * J <= R
    formula: |
      state[t:N * L, h, p, r] = (
          exp(da[t // L, t % L, h]) * (state[t-1, h, p, r] if t > 0 else initial[h, p, r])
          + sum(xhat[t // L, t % L, c, h, p] * bhat[t // L, t % L, c, h, r] for c in C))
      block[t, h, p, j:J, k:4] = state[t, h, p, 4*j + k]
      turned[t, h, p, j] = linalg.quaternion_multiply(rot[t, h, j], block[t, h, p, j])
      z[t, h, p, r] = turned[t, h, p, r // 4, r % 4] if r // 4 < J else state[t, h, p, r]
      m1[h, r] = sum(z[t, h, p, r] for t in N * L for p in P if t < valid_len)
      m2[h, r, s] = sum(z[t, h, p, r] * z[t, h, p, s] for t in N * L for p in P if t < valid_len)
