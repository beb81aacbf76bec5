doc: Solids and fluids, as meshes and as particles.
ops:
  neo_hookean_energy:
    doc: |
      The strain energy of a compressible neo-Hookean solid on linear tetrahedra (Bonet and Wood, 2008).
      `rest_inverse` inverts the matrix whose columns are an element's edges at rest.
    inputs:
      pos: float[N, 3] @Diff
      mu: float[] @Diff
      lam: float[] @Diff
      rest_inverse: float[T, 3, 3]
      volume: float[T]
      elements: int[T, 4]
    outputs:
      energy: float[]
    formula: |
      edge[t, i, k:3] = pos[elements[t, k + 1], i] - pos[elements[t, 0], i]
      F[t, i, j] = sum(edge[t, i, k] * rest_inverse[t, k, j] for k in 3)
      J[t] = (F[t, 0, 0] * (F[t, 1, 1] * F[t, 2, 2] - F[t, 1, 2] * F[t, 2, 1])
              - F[t, 0, 1] * (F[t, 1, 0] * F[t, 2, 2] - F[t, 1, 2] * F[t, 2, 0])
              + F[t, 0, 2] * (F[t, 1, 0] * F[t, 2, 1] - F[t, 1, 1] * F[t, 2, 0]))
      stretch[t] = sum(F[t, i, j]**2 for i in 3 for j in 3)
      density[t] = mu / 2 * (stretch[t] - 3) - mu * log(J[t]) + lam / 2 * log(J[t])**2
      energy = sum(volume[t] * density[t] for t in T)

  particle_density:
    doc: |
      The density of smoothed-particle hydrodynamics with Wendland's C² kernel (Dehnen and Aly, 2012).
      The neighbours of particle `n` are `neighbour[offsets[n]:offsets[n + 1]]`, without itself.
    inputs:
      pos: float[N, 3] @Diff
      mass: float[N] @Diff
      radius: float[N] @Diff
      neighbour: int[E]
      offsets: int[N + 1]
    outputs:
      density: float[N]
    formula: |
      q[n, e] = norm(pos[neighbour[e], k] - pos[n, k] for k in 3) / radius[n]
      kernel[n, e] = relu(1 - q[n, e])**4 * (1 + 4 * q[n, e])
      others[n] = sum(mass[neighbour[e]] * kernel[n, e] for e in range(offsets[n], offsets[n + 1]))
      density[n] = 21 / (2 * pi * radius[n]**3) * (mass[n] + others[n])

  cloud_in_cell:
    doc: Spreads particles over a periodic mesh (Hockney and Eastwood, 1981). `pos` is in units of a cell.
    inputs:
      pos: float[P, 3] @Diff
      mass: float[P] @Diff
    attrs:
      cells: int
    outputs:
      mesh: float[cells, cells, cells]
    formula: |
      fraction[p, k] = pos[p, k] - floor(pos[p, k])
      share[p, k] = [1 - fraction[p, k], fraction[p, k]]
      node[p, k, side:2] = (int(floor(pos[p, k])) + side) % cells
      mesh[node[p, 0, a], node[p, 1, b], node[p, 2, c]] += (
          mass[p] * share[p, 0, a] * share[p, 1, b] * share[p, 2, c])
