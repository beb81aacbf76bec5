doc: Finite differences on grids of unit spacing.
functions:
  flux(u, k, u_beside, k_beside): 2 * k * k_beside / (k + k_beside) * (u_beside - u)
ops:
  gray_scott:
    doc: The rates of the Gray-Scott reaction-diffusion system on a torus (Pearson, 1993).
    inputs:
      u: float[..., H, W] @Diff
      v: float[..., H, W] @Diff
      diffusivity: float[2] @Diff
      feed: float[] @Diff
      kill: float[] @Diff
    outputs:
      u_rate: float[..., H, W]
      v_rate: float[..., H, W]
    formula: |
      laplacian_u[i, j] = (u[(i - 1) % H, j] + u[(i + 1) % H, j] + u[i, (j - 1) % W] + u[i, (j + 1) % W]
                           - 4 * u[i, j])
      laplacian_v[i, j] = (v[(i - 1) % H, j] + v[(i + 1) % H, j] + v[i, (j - 1) % W] + v[i, (j + 1) % W]
                           - 4 * v[i, j])
      reaction[i, j] = u[i, j] * v[i, j]**2
      u_rate[i, j] = diffusivity[0] * laplacian_u[i, j] - reaction[i, j] + feed * (1 - u[i, j])
      v_rate[i, j] = diffusivity[1] * laplacian_v[i, j] + reaction[i, j] - (feed + kill) * v[i, j]

  heat_flow:
    doc: |
      The divergence of `k grad u` by finite volumes, with insulated walls. A face has the harmonic mean
      of its two cells' conductivities (Patankar, 1980).
    inputs:
      u: float[X, Y, Z] @Diff
      k: float[X, Y, Z] @Diff
    outputs:
      rate: float[X, Y, Z]
    formula: |
      rate[x, y, z] = (
          (flux(u[x, y, z], k[x, y, z], u[x - 1, y, z], k[x - 1, y, z]) if x > 0 else 0)
          + (flux(u[x, y, z], k[x, y, z], u[x + 1, y, z], k[x + 1, y, z]) if x < X - 1 else 0)
          + (flux(u[x, y, z], k[x, y, z], u[x, y - 1, z], k[x, y - 1, z]) if y > 0 else 0)
          + (flux(u[x, y, z], k[x, y, z], u[x, y + 1, z], k[x, y + 1, z]) if y < Y - 1 else 0)
          + (flux(u[x, y, z], k[x, y, z], u[x, y, z - 1], k[x, y, z - 1]) if z > 0 else 0)
          + (flux(u[x, y, z], k[x, y, z], u[x, y, z + 1], k[x, y, z + 1]) if z < Z - 1 else 0))

  total_variation:
    doc: The smoothed isotropic total variation of an image (Rudin, Osher and Fatemi, 1992).
    inputs:
      image: float[..., H, W] @Diff
    attrs:
      eps: float = 1e-3
    outputs:
      loss: float
    formula: |
      down[i, j] = image[min(i + 1, H - 1), j] - image[i, j]
      across[i, j] = image[i, min(j + 1, W - 1)] - image[i, j]
      loss = sum(sqrt(down[i, j]**2 + across[i, j]**2 + eps) for i in H for j in W)
