doc: Pooling, upsampling and padding of images.
functions:
  # With `ceil`, a last window may hang over the end, as long as it starts inside the image.
  windows(length, span, stride, padding, ceil): |
    min(length + 2*padding - span + (stride - 1 if ceil else 0), length + padding - 1) // stride + 1
  overlap(start, span, length, margin): min(start + span, length + margin) - max(start, -margin)
  source(i, length, scale, aligned): |
    i * (length - 1) / max(length*scale - 1, 1) if aligned else max((i + 1/2) / scale - 1/2, 0)
  blend(a, b, position): (1 - position % 1) * a + position % 1 * b
ops:
  max_pool2d:
    doc: The maximum of each window. The first of equal maxima takes the gradient.
    inputs:
      x: float[..., C, H, W] @Diff
    attrs:
      kernel_size: int[2]
      stride: int[2] = kernel_size
      padding: int[2] = 0
      dilation: int[2] = 1
      ceil_mode: bool = False
    sizes:
      OH: windows(H, dilation[0]*(kernel_size[0] - 1) + 1, stride[0], padding[0], ceil_mode)
      OW: windows(W, dilation[1]*(kernel_size[1] - 1) + 1, stride[1], padding[1], ceil_mode)
    requires:
      - kernel_size[0] > 0 and stride[0] > 0 and dilation[0] > 0
      - kernel_size[1] > 0 and stride[1] > 0 and dilation[1] > 0
      - 0 <= padding[0] <= kernel_size[0] // 2 and 0 <= padding[1] <= kernel_size[1] // 2
      - x.ndim <= 4
      - min(C, H, W) > 0
      - OH > 0 and OW > 0
    outputs:
      y: float[..., C, OH, OW]
    formula: |
      row[i:OH, r:kernel_size[0]] = stride[0]*i + dilation[0]*r - padding[0]
      column[j:OW, s:kernel_size[1]] = stride[1]*j + dilation[1]*s - padding[1]
      y[c, i, j] = max(x[c, row[i, r], column[j, s]] for r in kernel_size[0] for s in kernel_size[1]
                       if 0 <= row[i, r] < H and 0 <= column[j, s] < W)

  avg_pool2d:
    doc: The mean of each window. With `count_include_pad`, the zeros of the padding count.
    inputs:
      x: float[..., C, H, W] @Diff
    attrs:
      kernel_size: int[2]
      stride: int[2] = kernel_size
      padding: int[2] = 0
      count_include_pad: bool = True
      ceil_mode: bool = False
    sizes:
      OH: windows(H, kernel_size[0], stride[0], padding[0], ceil_mode)
      OW: windows(W, kernel_size[1], stride[1], padding[1], ceil_mode)
    requires:
      - kernel_size[0] > 0 and stride[0] > 0
      - kernel_size[1] > 0 and stride[1] > 0
      - 0 <= padding[0] <= kernel_size[0] // 2 and 0 <= padding[1] <= kernel_size[1] // 2
      - x.ndim <= 4
      - min(C, H, W) > 0
      - OH > 0 and OW > 0
    outputs:
      y: float[..., C, OH, OW]
    formula: |
      top[i:OH] = stride[0]*i - padding[0]
      left[j:OW] = stride[1]*j - padding[1]
      height[i] = overlap(top[i], kernel_size[0], H, padding[0] if count_include_pad else 0)
      width[j] = overlap(left[j], kernel_size[1], W, padding[1] if count_include_pad else 0)
      y[c, i, j] = sum(x[c, top[i] + r, left[j] + s] for r in kernel_size[0] for s in kernel_size[1]
                       if 0 <= top[i] + r < H and 0 <= left[j] + s < W) / (height[i] * width[j])

  upsample2d:
    doc: Enlarges an image by whole factors. `align_corners` matters only to `bilinear`.
    inputs:
      x: float[..., C, H, W] @Diff
    attrs:
      scale: int[2]
      mode: nearest | bilinear = nearest
      align_corners: bool = False
    sizes:
      OH: H * scale[0]
      OW: W * scale[1]
    requires:
      - scale[0] > 0 and scale[1] > 0
      - x.ndim <= 4
      - min(C, H, W) > 0
    outputs:
      y: float[..., C, OH, OW]
    formula: |
      u[i:OH] = source(i, H, scale[0], align_corners)
      v[j:OW] = source(j, W, scale[1], align_corners)
      wide[c, h, j] = blend(x[c, h, int(v[j])], x[c, h, min(int(v[j]) + 1, W - 1)], v[j])
      bilinear[c, i, j] = blend(wide[c, int(u[i]), j], wide[c, min(int(u[i]) + 1, H - 1), j], u[i])
      y[c, i, j] = x[c, i // scale[0], j // scale[1]] if mode == "nearest" else bilinear[c, i, j]

  pad2d:
    doc: Surrounds the last two axes with zeros. A negative amount crops.
    inputs:
      x: float[..., H, W] @Diff
    attrs:
      left: int
      right: int
      top: int
      bottom: int
    requires:
      - W + min(left, 0) + min(right, 0) >= 0 and H + min(top, 0) + min(bottom, 0) >= 0
    outputs:
      y: float[..., top + H + bottom, left + W + right]
    formula: y[i, j] = x[i - top, j - left] if 0 <= i - top < H and 0 <= j - left < W else 0
