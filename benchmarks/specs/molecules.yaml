doc: Terms of force fields and layers of molecular networks.
ops:
  dihedral_energy:
    doc: The periodic torsion term of AMBER (Cornell et al., 1995), over chains of four atoms.
    inputs:
      pos: float[N, 3] @Diff
      barrier: float[T] @Diff
      periodicity: float[T]
      phase: float[T]
      atoms: int[T, 4]
    outputs:
      energy: float[]
    formula: |
      bond[t, b:3, k] = pos[atoms[t, b + 1], k] - pos[atoms[t, b], k]
      normal[t, p:2, k:3] = (bond[t, p, (k + 1) % 3] * bond[t, p + 1, (k + 2) % 3]
                             - bond[t, p, (k + 2) % 3] * bond[t, p + 1, (k + 1) % 3])
      x[t] = sum(normal[t, 0, k] * normal[t, 1, k] for k in 3)
      y[t] = norm(bond[t, 1, k] for k in 3) * sum(bond[t, 0, k] * normal[t, 1, k] for k in 3)
      energy = sum(barrier[t] * (1 + cos(periodicity[t] * atan2(y[t], x[t]) - phase[t])) for t in T)

  continuous_filter:
    doc: SchNet's convolution (Schütt et al., 2017), with a filter network of one linear layer.
    inputs:
      x: float[N, F] @Diff
      distance: float[E] @Diff
      weight: float[G, F] @Diff
      centre: float[G]
      src: int[E]
      dst: int[E]
    attrs:
      gamma: float = 10
      cutoff: float = 5
    outputs:
      y: float[N, F]
    formula: |
      fade[e] = (cos(pi * distance[e] / cutoff) + 1) / 2
      basis[e, g] = fade[e] * exp(-gamma * (distance[e] - centre[g])**2)
      filter[e, f] = sum(basis[e, g] * weight[g, f] for g in G)
      y[dst[e], f] += x[src[e], f] * filter[e, f]
