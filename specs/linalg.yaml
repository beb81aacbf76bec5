doc: Algebra of small vectors and matrices, on its own or for other formulas to call.
ops:
  dot:
    doc: The inner product of two vectors.
    inputs:
      a: float[..., N] @Diff
      b: float[..., N] @Diff
    outputs:
      y: float[...]
    formula: y = sum(a[i] * b[i] for i in N)

  cross:
    doc: The cross product of two vectors in space.
    inputs:
      a: float[..., 3] @Diff
      b: float[..., 3] @Diff
    outputs:
      y: float[..., 3]
    formula: y = [a[1]*b[2] - a[2]*b[1], a[2]*b[0] - a[0]*b[2], a[0]*b[1] - a[1]*b[0]]

  unit:
    doc: A vector over its length. A vector of zeros gives NaN.
    inputs:
      a: float[..., N] @Diff
    outputs:
      y: float[..., N]
    formula: y[i] = a[i] / norm(a[k] for k in N)

  outer:
    doc: The outer product of two vectors.
    inputs:
      a: float[..., M] @Diff
      b: float[..., N] @Diff
    outputs:
      y: float[..., M, N]
    formula: y[i, j] = a[i] * b[j]

  trace:
    doc: The sum of a square matrix's diagonal.
    inputs:
      a: float[..., N, N] @Diff
    outputs:
      y: float[...]
    formula: y = sum(a[i, i] for i in N)

  det:
    doc: The determinant of a 2×2 or 3×3 matrix.
    inputs:
      a: float[..., N, N] @Diff
    requires:
      - N in (2, 3)
    outputs:
      y: float[...]
    formula: |
      y = (a[0, 0]*a[1, 1] - a[0, 1]*a[1, 0] if N == 2 else
           a[0, 0] * (a[1, 1]*a[2, 2] - a[1, 2]*a[2, 1])
           - a[0, 1] * (a[1, 0]*a[2, 2] - a[1, 2]*a[2, 0])
           + a[0, 2] * (a[1, 0]*a[2, 1] - a[1, 1]*a[2, 0]))

  inv:
    doc: The inverse of a 2×2 or 3×3 matrix, by cofactors. That of a singular matrix is not finite.
    inputs:
      a: float[..., N, N] @Diff
    requires:
      - N in (2, 3)
    outputs:
      y: float[..., N, N]
    formula: |
      cofactor[i:N, j:N] = ((1 if i == j else -1) * a[1 - i, 1 - j] if N == 2 else
                            a[(i + 1) % 3, (j + 1) % 3] * a[(i + 2) % 3, (j + 2) % 3]
                            - a[(i + 1) % 3, (j + 2) % 3] * a[(i + 2) % 3, (j + 1) % 3])
      y[i, j] = cofactor[j, i] / det(a)

  solve:
    doc: The vector `y` with `a y = b`, for a 2×2 or 3×3 matrix.
    inputs:
      a: float[..., N, N] @Diff
      b: float[..., N] @Diff
    requires:
      - N in (2, 3)
    outputs:
      y: float[..., N]
    formula: y[i] = dot(inv(a)[i], b)

  quaternion_multiply:
    doc: Hamilton's product of two quaternions `(w, x, y, z)`. As a rotation it is `b` and then `a`.
    inputs:
      a: float[..., 4] @Diff
      b: float[..., 4] @Diff
    outputs:
      y: float[..., 4]
    formula: |
      y = [a[0]*b[0] - a[1]*b[1] - a[2]*b[2] - a[3]*b[3],
           a[0]*b[1] + a[1]*b[0] + a[2]*b[3] - a[3]*b[2],
           a[0]*b[2] - a[1]*b[3] + a[2]*b[0] + a[3]*b[1],
           a[0]*b[3] + a[1]*b[2] - a[2]*b[1] + a[3]*b[0]]

  rotation_from_vector:
    doc: The matrix that turns about the vector `a` by its length, by Rodrigues' formula. It is smooth at zero.
    inputs:
      a: float[..., 3] @Diff
    outputs:
      y: float[..., 3, 3]
    formula: |
      angle = norm(a[k] for k in 3)
      skew = [[0, -a[2], a[1]], [a[2], 0, -a[0]], [-a[1], a[0], 0]]
      # The last factor is (1 - cos(angle)) / angle**2, in a form that does not cancel.
      y[i, j] = cos(angle) * (i == j) + sinc(angle) * skew[i, j] + outer(a, a)[i, j] * sinc(angle / 2)**2 / 2
