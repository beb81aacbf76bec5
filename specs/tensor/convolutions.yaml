doc: Convolutions, with channels first and an optional batch axis. As in PyTorch, the kernel is not flipped.
functions:
  # All the zeros along an axis. Where `same` needs an odd number, the extra one goes at the end.
  zeros(padding, is_same, kernel, dilation): dilation*(kernel - 1) if is_same else 2*padding
  positions(length, kernel, stride, dilation): (length - dilation*(kernel - 1) - 1) // stride + 1
ops:
  conv1d:
    doc: Slides `F` filters along a signal. Each sees the `C // groups` channels of its group.
    inputs:
      x: float[..., C, L] @Diff
      weight: float[F, C // groups, K] @Diff
      bias: float[F] @Diff = 0
    attrs:
      stride: int[1] = 1
      padding: int[1] | valid | same = 0
      dilation: int[1] = 1
      groups: int = 1
    sizes:
      G: C // groups
      PL: zeros(padding[0], padding == "same", K, dilation[0])
      OL: positions(L + PL, K, stride[0], dilation[0])
    requires:
      - groups > 0 and C % groups == 0 and F % groups == 0
      - stride[0] > 0 and dilation[0] > 0 and padding[0] >= 0
      - padding != "same" or stride[0] == 1
      - x.ndim <= 3
      - min(F, L, K) > 0
      - dilation[0]*(K - 1) < L + PL
    outputs:
      y: float[..., F, OL]
    formula: |
      padded[c, i:L + PL] = x[c, i - PL//2] if 0 <= i - PL//2 < L else 0
      y[f, i] = bias[f] + sum(weight[f, c, k] * padded[f // (F // groups) * G + c, stride[0]*i + dilation[0]*k]
                              for c in G for k in K)

  conv2d:
    doc: Slides `F` filters over an image. Each sees the `C // groups` channels of its group.
    inputs:
      x: float[..., C, H, W] @Diff
      weight: float[F, C // groups, KH, KW] @Diff
      bias: float[F] @Diff = 0
    attrs:
      stride: int[2] = 1
      padding: int[2] | valid | same = 0
      dilation: int[2] = 1
      groups: int = 1
    sizes:
      G: C // groups
      PH: zeros(padding[0], padding == "same", KH, dilation[0])
      PW: zeros(padding[1], padding == "same", KW, dilation[1])
      OH: positions(H + PH, KH, stride[0], dilation[0])
      OW: positions(W + PW, KW, stride[1], dilation[1])
    requires:
      - groups > 0 and C % groups == 0 and F % groups == 0
      - stride[0] > 0 and dilation[0] > 0 and padding[0] >= 0
      - stride[1] > 0 and dilation[1] > 0 and padding[1] >= 0
      - padding != "same" or stride[0] == stride[1] == 1
      - x.ndim <= 4
      - min(F, H, W, KH, KW) > 0
      - dilation[0]*(KH - 1) < H + PH and dilation[1]*(KW - 1) < W + PW
    outputs:
      y: float[..., F, OH, OW]
    formula: |
      padded[c, i:H + PH, j:W + PW] = (x[c, i - PH//2, j - PW//2]
                                       if 0 <= i - PH//2 < H and 0 <= j - PW//2 < W else 0)
      y[f, i, j] = bias[f] + sum(weight[f, c, r, s] * padded[f // (F // groups) * G + c,
                                                             stride[0]*i + dilation[0]*r,
                                                             stride[1]*j + dilation[1]*s]
                                 for c in G for r in KH for s in KW)

  conv3d:
    doc: Slides `F` filters through a volume. Each sees the `C // groups` channels of its group.
    inputs:
      x: float[..., C, D, H, W] @Diff
      weight: float[F, C // groups, KD, KH, KW] @Diff
      bias: float[F] @Diff = 0
    attrs:
      stride: int[3] = 1
      padding: int[3] | valid | same = 0
      dilation: int[3] = 1
      groups: int = 1
    sizes:
      G: C // groups
      PD: zeros(padding[0], padding == "same", KD, dilation[0])
      PH: zeros(padding[1], padding == "same", KH, dilation[1])
      PW: zeros(padding[2], padding == "same", KW, dilation[2])
      OD: positions(D + PD, KD, stride[0], dilation[0])
      OH: positions(H + PH, KH, stride[1], dilation[1])
      OW: positions(W + PW, KW, stride[2], dilation[2])
    requires:
      - groups > 0 and C % groups == 0 and F % groups == 0
      - stride[0] > 0 and dilation[0] > 0 and padding[0] >= 0
      - stride[1] > 0 and dilation[1] > 0 and padding[1] >= 0
      - stride[2] > 0 and dilation[2] > 0 and padding[2] >= 0
      - padding != "same" or stride[0] == stride[1] == stride[2] == 1
      - x.ndim <= 5
      - min(F, D, H, W, KD, KH, KW) > 0
      - dilation[0]*(KD - 1) < D + PD and dilation[1]*(KH - 1) < H + PH and dilation[2]*(KW - 1) < W + PW
    outputs:
      y: float[..., F, OD, OH, OW]
    formula: |
      padded[c, h:D + PD, i:H + PH, j:W + PW] = (
          x[c, h - PD//2, i - PH//2, j - PW//2]
          if 0 <= h - PD//2 < D and 0 <= i - PH//2 < H and 0 <= j - PW//2 < W else 0)
      y[f, h, i, j] = bias[f] + sum(weight[f, c, q, r, s] * padded[f // (F // groups) * G + c,
                                                                   stride[0]*h + dilation[0]*q,
                                                                   stride[1]*i + dilation[1]*r,
                                                                   stride[2]*j + dilation[2]*s]
                                    for c in G for q in KD for r in KH for s in KW)

  conv_transpose1d:
    doc: The adjoint of `conv1d`, in which each sample adds a copy of the filter to the output.
    inputs:
      x: float[..., C, L] @Diff
      weight: float[C, M, K] @Diff
      bias: float[M * groups] @Diff = 0
    attrs:
      stride: int[1] = 1
      padding: int[1] = 0
      output_padding: int[1] = 0
      dilation: int[1] = 1
      groups: int = 1
    sizes:
      G: C // groups
      OL: stride[0]*(L - 1) + dilation[0]*(K - 1) + 1 - 2*padding[0] + output_padding[0]
    requires:
      - groups > 0 and C % groups == 0
      - stride[0] > 0 and dilation[0] > 0 and padding[0] >= 0
      - 0 <= output_padding[0] < max(stride[0], dilation[0])
      - x.ndim <= 3
      - min(C, M, L, K) > 0
      - OL > 0
    outputs:
      y: float[..., M * groups, OL]
    formula: |
      y[f, o] = bias[f] + sum(weight[f // M * G + c, f % M, k] * x[f // M * G + c, i]
                              for c in G for i in L for k in K
                              if o == stride[0]*i + dilation[0]*k - padding[0])
