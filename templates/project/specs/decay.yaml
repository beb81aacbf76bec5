# `adjgen build specs/` turns this file into the module `generated.decay`.
# Add `--watch` to build again at each save.
ops:
  misfit:
    doc: The mean squared error of a sum of exponential decays.

    # N and K are sizes, which each call takes from its arrays. @Diff asks for a gradient.
    inputs:
      amplitude: float[K] @Diff
      rate: float[K] @Diff
      time: float[N]
      measured: float[N]

    # Attrs are numbers and switches that a call may pass by name.
    attrs:
      background: float = 0

    outputs:
      loss: float[]

    # A statement holds for every value of the indices on its left.
    formula: |
      model[n] = background + sum(amplitude[k] * exp(-rate[k] * time[n]) for k in K)
      loss = mean((model[n] - measured[n])**2 for n in N)
