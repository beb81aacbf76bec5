doc: Tables that are read or filled at real coordinates.
ops:
  hash_grid:
    doc: The multiresolution hash encoding of Instant NGP (Müller et al., 2022), of points in the unit cube.
    inputs:
      point: float[P, 3] @Diff
      table: float[L, T, 2] @Diff
      resolution: int[L]
    outputs:
      features: float[P, L, 2]
    formula: |
      scaled[p, l, k] = point[p, k] * resolution[l]
      cell[p, l, k] = int(floor(scaled[p, l, k]))
      fraction[p, l, k] = scaled[p, l, k] - cell[p, l, k]
      share[p, l, k] = [1 - fraction[p, l, k], fraction[p, l, k]]
      slot[p, l, a:2, b:2, c:2] = xor(xor(cell[p, l, 0] + a, (cell[p, l, 1] + b) * 2654435761),
                                      (cell[p, l, 2] + c) * 805459861) % T
      features[p, l, f] = sum(
          share[p, l, 0, a] * share[p, l, 1, b] * share[p, l, 2, c] * table[l, slot[p, l, a, b, c], f]
          for a in 2 for b in 2 for c in 2)

  soft_histogram:
    doc: |
      A weighted histogram of values in [0, 1), each shared between its two nearest bins
      (Ustinova and Lempitsky, 2016).
    inputs:
      value: float[P] @Diff
      weight: float[P] @Diff
    attrs:
      bins: int
    outputs:
      histogram: float[bins]
    formula: |
      scaled[p] = value[p] * (bins - 1)
      left[p] = int(floor(scaled[p]))
      histogram[left[p]] += weight[p] * (left[p] + 1 - scaled[p])
      histogram[left[p] + 1] += weight[p] * (scaled[p] - left[p])
