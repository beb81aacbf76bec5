doc: Ops that only rearrange elements. A result shares its argument's memory where the array library allows.
constants:
  MOST_AXES: 64
ops:
  transpose: &view
    doc: Swaps the last two axes.
    inputs:
      x: float @Diff
    requires:
      - x.ndim >= 2
    outputs:
      y: float
    view: y.axes = x.axes[:-2] + [x.axes[-1], x.axes[-2]]

  permute:
    <<: *view
    doc: Puts the axes in the order that `axes` lists them.
    attrs:
      axes: list[axis(x.ndim)]
    requires:
      - len(axes) == x.ndim
    view: y.axes = [x.axes[a] for a in axes]

  reshape:
    <<: *view
    doc: The same elements, in row-major order, under another shape. One size may be -1, for what is left.
    attrs:
      shape: list[int]
    requires:
      - all(n >= -1 for n in shape) and sum(n == -1 for n in shape) <= 1
      - not (-1 in shape and 0 in shape)
      - -1 not in shape or prod(x.shape) % -prod(shape) == 0
    view: y.shape = [prod(x.shape) // -prod(shape) if n == -1 else n for n in shape]

  flatten:
    <<: *view
    doc: Merges the axes from `start_dim` to `end_dim`, both included.
    attrs:
      start_dim: axis(x.ndim) = 0
      end_dim: axis(x.ndim) = -1
    requires:
      - start_dim <= end_dim
    view: y.shape = x.shape[:start_dim] + [prod(x.shape[start_dim:end_dim + 1])] + x.shape[end_dim + 1:]

  squeeze:
    <<: *view
    doc: Drops the axes of size 1, or those among `dim` that have that size.
    attrs:
      dim: list[axis(x.ndim)] = range(x.ndim)
    requires: []
    view: y.shape = [x.shape[a] for a in range(x.ndim) if x.shape[a] != 1 or a not in dim]

  unsqueeze:
    <<: *view
    doc: Inserts an axis of size 1, which becomes axis `dim`.
    attrs:
      dim: axis(x.ndim + 1)
    requires: []
    view: y.shape = x.shape[:dim] + [1] + x.shape[dim:]

  narrow:
    <<: *view
    doc: The `length` slices along `dim` from `start` on. A negative `start` counts from the end.
    attrs:
      dim: axis(x.ndim)
      start: int
      length: int
    requires:
      - x.ndim > 0
      - -x.shape[dim] <= start <= x.shape[dim]
      - 0 <= length <= len(x.axes[dim][start:])
    view: y.axes = x.axes[:dim] + [x.axes[dim][start:][:length]] + x.axes[dim + 1:]

  unfold:
    <<: *view
    doc: The windows of `size` slices along `dim`, `step` apart. A new last axis runs within each.
    attrs:
      dim: axis(x.ndim)
      size: int
      step: int
    requires:
      - step > 0
      - 0 <= size <= (x.shape[dim] if x.ndim else 1)
    view: |
      along = x.axes[dim] if x.ndim else range(1)
      starts = along[:len(along) - size + 1:step] if size else range(len(along) // step + 1)
      y.axes = (x.axes[:dim] + [starts] + x.axes[dim + 1:] if x.ndim else []) + [along[:size]]

  split:
    doc: Cuts `x` along `dim` into parts of `split_size`, of which the last may be shorter, or of the sizes listed.
    inputs:
      x: float @Diff
    attrs:
      split_size: int | list[int]
      dim: axis(x.ndim) = 0
    requires:
      - x.ndim > 0
      - isinstance(split_size, list) or split_size > 0 or split_size == x.shape[dim] == 0
      - all(n >= 0 for n in sizes) and sum(sizes) == x.shape[dim]
    outputs:
      parts: list[float]
    view: |
      N = x.shape[dim]
      sizes = (split_size if isinstance(split_size, list)
               else [min(split_size, N - start) for start in range(0, N, split_size)] if N else [0])
      parts.axes = [x.axes[:dim] + [run] + x.axes[dim + 1:] for run in runs(x.axes[dim], sizes)]

  concat:
    doc: Joins arrays along `dim`. As in PyTorch, one of shape `(0,)` fits anywhere and adds nothing.
    inputs:
      tensors: list[float] @Diff
    attrs:
      dim: axis(max([part.ndim for part in tensors if part.shape != [0]] or [MOST_AXES])) = 0
    requires:
      - all(part.ndim > 0 for part in tensors)
      - all(len(shape) == len(shapes[0]) for shape in shapes)
    outputs:
      y: float
    view: |
      shapes = [part.shape for part in tensors if part.shape != [0]]
      sizes = [0 if part.shape == [0] else part.shape[dim] for part in tensors]
      y.shape = shapes[0][:dim] + [sum(sizes)] + shapes[0][dim + 1:] if shapes else [0]
      tensors.axes = [[run] if part.shape == [0] else y.axes[:dim] + [run] + y.axes[dim + 1:]
                      for part, run in zip(tensors, runs(y.axes[dim if shapes else 0], sizes))]
