doc: Computed subscripts and integer arithmetic.
ops:
  gathers:
    inputs:
      table: float[N, F] @Diff
      index: int[E]
      parent: int[N]
    outputs:
      rows: float[E, F]
      twice: float[E]
    formula: |
      rows[e, f] = table[index[e], f]**2
      above[e] = parent[index[e]]
      twice[e] = sum(table[above[e], f] * rows[e, f] for f in F)

  interpolate:
    inputs:
      samples: float[N] @Diff
      position: float[P] @Diff
    attrs:
      mode: nearest | linear = linear
    outputs:
      y: float[P]
    formula: |
      u[p] = clamp((position[p] + 1.5) / 3, 0, 0.999) * (N - 1)
      left[p] = int(floor(u[p]))
      t[p] = u[p] - left[p]
      y[p] = (samples[int(round(u[p]))]**2 if mode == "nearest"
              else (1 - t[p]) * samples[left[p]] + t[p] * samples[left[p] + 1])

  scatters:
    inputs:
      x: float[N, F] @Diff
      weight: float[E] @Diff
      src: int[E]
      dst: int[E]
    requires:
      - E > N
    outputs:
      y: float[N, F]
      normalised: float[E]
      product: float[N + E - 1]
    formula: |
      y[dst[e], f] += weight[e] * sin(x[src[e], f])
      y[src[e], f] += -weight[e]**2 * x[dst[e], f]
      degree[dst[e]:N] += exp(weight[e])
      normalised[e] = weight[e] / degree[dst[e]]
      product[n + e] += x[n, 0] * weight[e]

  segments:
    doc: Shifted by one, some ids are negative and some too large; those belong to no segment.
    inputs:
      x: float[E] @Diff
      segment: int[E]
    requires:
      - E >= 12
    outputs:
      y: float[2, 7]
    formula: |
      id[e] = segment[e] % 4 - 1
      y[n] = [sum(x[e]**3 for e in E if id[e] == n), mean(x[e]**3 for e in E if id[e] == n),
              prod(x[e] for e in E if id[e] == n), max(x[e]**3 for e in E if id[e] == n),
              min(x[e]**3 for e in E if n == id[e]), logsumexp(x[e] for e in E if id[e] == n),
              norm(x[e] for e in E if id[e] == n)]

  sparse_rows:
    inputs:
      x: float[C] @Diff
      value: float[Z] @Diff
      column: int[Z]
      offsets: int[P]
    sizes:
      R: P - 1
    outputs:
      y: float[R]
    formula: y[r] = tanh(sum(value[k] * x[column[k]] for k in range(offsets[r], offsets[r + 1])))

  pooling:
    inputs:
      x: float[H, W] @Diff
    attrs:
      window: int[2] = 2
      stride: int[2] = window
      padding: int = 0
    sizes:
      OH: (H + 2*padding - window[0]) // stride[0] + 1
      OW: (W - window[1]) // stride[1] + 1
    requires:
      - stride[0] > 0 and stride[1] > 0
      - 0 <= padding < window[0] and window[1] > 0
    outputs:
      peak: float[OH, OW]
      average: float[OH, OW]
    formula: |
      row[i:OH, a:window[0]] = stride[0]*i + a - padding
      peak[i, j] = max(x[row[i, a], stride[1]*j + b]**3
                       for a in window[0] for b in window[1] if 0 <= row[i, a] < H)
      average[i, j] = mean(sin(x[stride[0]*i + a - padding, stride[1]*j + b])
                           if 0 <= stride[0]*i + a - padding < H else 0
                           for a in window[0] for b in window[1])

  integers:
    inputs:
      x: float[N] @Diff
      key: int[N]
    attrs:
      seed: int = 7
      shift: int = N // 2
    outputs:
      rounding: float[N]
      bits: float[N]
      hashed: float[N]
      rolled: float[2 * N]
    formula: |
      rounding[i] = x[i]**2 * ((i - 3) // 2 + (key[i] - 4) % 3 + (i + 1) % -3 + i / 2 + abs(i - 2))
      bits[i] = x[i] * ((key[i] << 2 | i & 1) + (-key[i] >> 1) + xor(key[i], seed) + key[i]**2)
      mixed[i] = xor((key[i] + i) * 6364136223846793005 + seed, 1442695040888963407)
      hashed[i] = x[(mixed[i] >> 33) % N] * x[i] * (mixed[i] & 255) / 256
      rolled[k] = x[(k - shift) % N] * x[k // 2]
