doc: Camera models.
ops:
  project_points:
    doc: A pinhole camera with Brown-Conrady distortion (k1, k2, p1, p2, k3), as in OpenCV.
    inputs:
      point: float[..., 3] @Diff
      focal: float[2] @Diff
      centre: float[2] @Diff
      distortion: float[5] @Diff
    outputs:
      pixel: float[..., 2]
    formula: |
      x = point[0] / point[2]
      y = point[1] / point[2]
      r2 = x**2 + y**2
      radial = 1 + distortion[0] * r2 + distortion[1] * r2**2 + distortion[4] * r2**3
      distorted = [x * radial + 2 * distortion[2] * x * y + distortion[3] * (r2 + 2 * x**2),
                   y * radial + distortion[2] * (r2 + 2 * y**2) + 2 * distortion[3] * x * y]
      pixel[i] = focal[i] * distorted[i] + centre[i]
