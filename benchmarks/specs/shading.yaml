doc: Physically based shading.
functions:
  schlick_masking(cosine, k): cosine / (cosine * (1 - k) + k)
ops:
  cook_torrance:
    doc: >
      Reflected radiance under the metallic-roughness model: Lambert plus Cook-Torrance with the GGX
      distribution, as in Karis, "Real Shading in Unreal Engine 4" (2013). Directions need not be unit.
    inputs:
      normal: float[..., 3] @Diff
      view: float[..., 3] @Diff
      light: float[..., 3] @Diff
      albedo: float[..., 3] @Diff
      roughness: float @Diff
      metallic: float @Diff
    outputs:
      radiance: float[..., 3]
    formula: |
      n[i] = normal[i] / norm(normal[k] for k in 3)
      v[i] = view[i] / norm(view[k] for k in 3)
      l[i] = light[i] / norm(light[k] for k in 3)
      h[i] = (v[i] + l[i]) / norm(v[k] + l[k] for k in 3)
      n_dot_v = max(sum(n[k] * v[k] for k in 3), 1e-4)
      n_dot_l = max(sum(n[k] * l[k] for k in 3), 1e-4)
      n_dot_h = sum(n[k] * h[k] for k in 3)
      v_dot_h = sum(v[k] * h[k] for k in 3)
      alpha = roughness**2
      D = alpha**2 / (pi * (n_dot_h**2 * (alpha**2 - 1) + 1)**2)
      k_direct = (roughness + 1)**2 / 8
      G = schlick_masking(n_dot_v, k_direct) * schlick_masking(n_dot_l, k_direct)
      F0[c] = 0.04 * (1 - metallic) + albedo[c] * metallic
      F[c] = F0[c] + (1 - F0[c]) * (1 - v_dot_h)**5
      specular[c] = D * G * F[c] / (4 * n_dot_v * n_dot_l)
      diffuse[c] = (1 - F[c]) * (1 - metallic) * albedo[c] / pi
      radiance[c] = (diffuse[c] + specular[c]) * n_dot_l
