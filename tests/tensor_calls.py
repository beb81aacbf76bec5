"""Seeded random calls of each op of the tensor library. Some of each op's are calls that PyTorch refuses."""

import math

import numpy as np
from tensor_peers import Call


class Draw:
    """Each method that is named after ops returns their float inputs, their attrs and any indices."""

    def __init__(self, seed, stretch=1):
        """`stretch` multiplies the bound on sizes."""
        self.stretch = stretch
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def size(self, largest=5):
        return 0 if self.chance(0.06) else self.between(1, largest * self.pick(1, self.stretch))

    def shape(self, least=0, most=4):
        return tuple(self.size() for _ in range(self.between(least, most)))

    def spoilt(self, shape):
        """Now and then with a wrong size or rank."""
        if self.chance(0.9) or not shape:
            return shape
        axis = self.between(0, len(shape) - 1)
        return shape[:axis] + self.pick((), (shape[axis] + 1,), (shape[axis] + 1,)) + shape[axis + 1 :]

    def broadcastable(self, shape):
        return tuple(
            1 if self.chance(0.3) else size for size in shape[self.pick(0, 0, self.between(0, len(shape))) :]
        )

    def dim(self, rank):
        rank = max(rank, 1)
        return self.pick(rank, -rank - 1) if self.chance(0.08) else self.between(-rank, rank - 1)

    def dims(self, rank):
        return tuple(self.dim(rank) for _ in range(self.between(1, 2)))

    def floats(self, shape, positive=False):
        values = np.asarray(self.random.normal(size=shape))
        return np.asarray(abs(values) + 0.2) if positive else values

    def tied(self, shape):
        """Halves, so that many are equal, zero or at a bound."""
        return np.asarray(np.round(2 * self.floats(shape)) / 2)

    def masked(self, shape, axis):
        """With `-inf` at some elements, and along some whole rows."""
        values = self.floats(shape)
        rows = tuple(1 if place == axis % len(shape) else size for place, size in enumerate(shape))
        values[(self.random.random(shape) < 0.2) | (self.random.random(rows) < 0.2)] = -np.inf
        return values

    def window(self, rank, low, high):
        """One int or a tuple; rarely too low or of the wrong length."""
        if self.chance(0.03):
            return self.pick(low - 1, (high,) * (rank + 1))
        return self.pick(self.between(low, high), tuple(self.between(low, high) for _ in range(rank)))

    def some(self, **attrs):
        """Leaves a few attrs to their defaults."""
        return {name: value for name, value in attrs.items() if self.chance(0.75)}

    def batch(self):
        return self.pick((), (1,), (2,), (3,), (self.size(),), (2, 2) if self.chance(0.3) else (2,))

    def unary(self, positive=False, **attrs):
        shape = self.shape()
        values = self.floats(shape, positive) if positive or self.chance(0.5) else self.tied(shape)
        return [values], self.some(**{name: self.pick(*choices) for name, choices in attrs.items()})

    def binary(self, positive=False):
        shape = self.shape()
        return [self.floats(self.spoilt(self.broadcastable(shape)), positive) for _ in range(2)], {}

    def with_scalar(self):
        return [self.floats(self.shape(), True)], {"scalar": self.pick(2, -1, 0.5, -2.5, 3.0, 1)}

    def pow_scalar(self):
        if self.chance(0.5):
            return self.with_scalar()
        return [self.tied(self.shape())], {"scalar": self.pick(0, 1, 2, 3, 4.0)}

    def clamp(self):
        bounds = {"min_value": self.pick(-1, -0.5, 0.0, 1), "max_value": self.pick(0, 0.5, 2.0)}
        return [self.tied(self.shape())], self.some(**bounds) or bounds

    def softmax(self):
        shape = self.shape()
        attrs = self.some(dim=self.dim(len(shape)))
        is_masked = shape and self.chance(0.5)
        return [self.masked(shape, attrs.get("dim", -1)) if is_masked else self.floats(shape)], attrs

    def reduction(self):
        shape = self.shape()
        dim = self.pick(None, self.dim(len(shape)), self.dim(len(shape)), self.dims(len(shape)))
        return [self.floats(shape)], self.some(dim=dim)

    def matmul(self):
        batch, (m, k, n) = self.shape(0, 2), self.shape(3, 3)
        a = (k,) if self.chance(0.2) else (*self.broadcastable(batch), m, k)
        b = (k,) if self.chance(0.2) else (*self.broadcastable(batch), k, n)
        return [self.floats(self.spoilt(a)), self.floats(self.spoilt(b))], {}

    def convolution(self, rank, transposed=False):
        groups, inner, outer = self.pick(1, 1, 2, 3), self.between(1, 3), self.between(1, 3)
        kernel = [self.between(1, 3) for _ in range(rank)]
        x = (*self.batch(), groups * inner, *(self.size(10 - 2 * rank) for _ in range(rank)))
        weight = (groups * inner, outer, *kernel) if transposed else (groups * outer, inner, *kernel)
        bias = self.floats(self.spoilt((groups * outer,)) or (0,)) if self.chance(0.7) else None
        attrs = {
            name: self.window(rank, low, high)
            for name, low, high in [("stride", 1, 3), ("padding", 0, 4 - 2 * transposed), ("dilation", 1, 2)]
        }
        if transposed:
            attrs["output_padding"] = self.window(rank, 0, 1)
        elif self.chance(0.15):
            attrs |= {"padding": self.pick("same", "valid"), "stride": self.pick(1, 1, 2)}
        return [self.floats(self.spoilt(x)), self.floats(weight), bias], self.some(**attrs) | {
            "groups": groups
        }

    def images(self):
        return self.spoilt((*self.batch(), self.size(3), self.size(8), self.size(8)))

    def pool(self, **extra):
        attrs = self.some(
            stride=self.window(2, 1, 3), padding=self.window(2, 0, 1), ceil_mode=self.chance(0.3), **extra
        )
        shape = self.images()
        if 1 in shape[-2:]:
            attrs.pop("dilation", None)  # PyTorch misplaces the gradient of a window of nothing but padding.
        return [self.pick(self.floats, self.tied)(shape)], attrs | {"kernel_size": self.window(2, 1, 4)}

    def upsample2d(self):
        attrs = self.some(mode=self.pick("nearest", "bilinear", "bilinear"), align_corners=self.chance(0.5))
        return [self.floats(self.images())], attrs | {"scale": self.window(2, 1, 3)}

    def pad2d(self):
        return [self.floats(self.shape(1))], {
            side: self.between(-2, 3) for side in ("left", "right", "top", "bottom")
        }

    def lookup(self, least, most):
        shape = self.shape(1)
        dim = self.dim(len(shape))
        indices = np.asarray(
            self.random.integers(max(shape[dim % len(shape)], 1), size=self.shape(least, most))
        )
        if indices.size and math.prod(shape) and self.chance(0.1):
            indices.flat[-1] = self.pick(-1, shape[dim % len(shape)])
        return [self.floats(shape)], {"dim": dim}, (indices,)

    def tril(self):
        return [self.floats(self.shape(1))], self.some(k=self.between(-6, 6))

    def attention(self):
        batch, groups = self.pick((), (1,), (2,), (2,), (3,)), self.between(1, 2)
        heads, (s, t, d, e) = groups * self.between(1, 2), self.shape(4, 4)
        shapes = [(*batch, heads, s, d), (*batch, groups, t, d), (*batch, groups, t, e)]
        if self.chance(0.1) and s * t * d * e:
            shapes[1] = (*batch, groups, t, d + 1)
        mask = (*self.broadcastable((*batch, heads)), self.pick(s, s, 1), t)
        mask = self.pick(None, self.floats(mask), self.masked(mask, -1))
        return [*map(self.floats, shapes), mask], self.some(
            scale=self.pick(None, 0.3), causal=self.chance(0.4)
        )

    def view(self, **attrs):
        """Each of `attrs` draws a value from the shape."""
        shape = self.shape()
        return [self.floats(shape)], {name: draw(self, shape) for name, draw in attrs.items()}

    def any_dim(self, shape):
        return self.dim(len(shape))

    def small(self, shape):
        return self.pick(-3, -1, 0, 0, 1, 1, 1, 2, 2, 2, 3, 4)

    def axes(self, shape):
        order = [
            axis - len(shape) * self.chance(0.3) for axis in self.random.permutation(len(shape)).tolist()
        ]
        return self.pick(tuple, list)(self.spoilt(tuple(order)))

    def regrouped(self, shape):
        sizes = [1] * self.between(math.prod(shape) != 1, 4)
        for size in shape if sizes else ():
            sizes[self.between(0, len(sizes) - 1)] *= size
        return self.spoilt(tuple(-1 if self.chance(0.25) else size for size in sizes))

    def split(self):
        shape = self.shape()
        dim = self.dim(len(shape))
        total = shape[dim % len(shape)] if shape else 1
        sizes = np.diff([0, *sorted(self.between(0, total) for _ in range(self.between(0, 3))), total])
        split_size = self.pick(self.small(shape), list(self.spoilt(tuple(sizes.tolist()))))
        return [self.floats(shape)], {"split_size": split_size, "dim": dim}

    def concat(self):
        shape = self.shape()
        dim = self.dim(len(shape))
        shapes = [
            self.spoilt(tuple(self.size() if axis == dim % len(shape) else n for axis, n in enumerate(shape)))
            for _ in range(self.between(1, 4))
        ]
        return [[self.floats((0,) if self.chance(0.15) else each) for each in shapes]], {"dim": dim}


def _with(method, *arguments, **keywords):
    return lambda draw: method(draw, *arguments, **keywords)


def _named(names, method):
    return dict.fromkeys(names.split(), method)


DRAWS = {
    **_named("add subtract multiply", Draw.binary),
    **_named("divide pow", _with(Draw.binary, True)),
    **_named("add_scalar sub_scalar mul_scalar div_scalar rsub_scalar rdiv_scalar", Draw.with_scalar),
    **_named("abs exp expm1 sin cos tanh relu sigmoid silu", Draw.unary),
    **_named("sqrt log log2 log10", _with(Draw.unary, True)),
    **_named("sum mean variance", Draw.reduction),
    **{
        name: getattr(Draw, name) for name in ("pow_scalar", "clamp", "matmul", "upsample2d", "pad2d", "tril")
    },
    "split": Draw.split,
    "concat": Draw.concat,
    **{f"conv{rank}d": _with(Draw.convolution, rank) for rank in (1, 2, 3)},
    "gelu": _with(Draw.unary, approximate=("tanh", "none")),
    "leaky_relu": _with(Draw.unary, negative_slope=(0.2, 0, -1.5, 2)),
    "elu": _with(Draw.unary, alpha=(0.5, 2, -1)),
    **_named("softmax log_softmax", Draw.softmax),
    "conv_transpose1d": _with(Draw.convolution, 1, transposed=True),
    "max_pool2d": lambda draw: draw.pool(dilation=draw.window(2, 1, 2)),
    "avg_pool2d": lambda draw: draw.pool(count_include_pad=draw.chance(0.5)),
    "gather": _with(Draw.lookup, 0, 3),
    "index_select": _with(Draw.lookup, 0, 1),
    "scaled_dot_product_attention": Draw.attention,
    "transpose": Draw.view,
    "permute": _with(Draw.view, axes=Draw.axes),
    "reshape": _with(Draw.view, shape=Draw.regrouped),
    "flatten": _with(Draw.view, start_dim=Draw.any_dim, end_dim=Draw.any_dim),
    "squeeze": _with(
        Draw.view, dim=lambda draw, shape: draw.pick(None, (), draw.any_dim(shape), draw.dims(len(shape)))
    ),
    "unsqueeze": _with(Draw.view, dim=lambda draw, shape: draw.dim(len(shape) + 1)),
    "narrow": _with(Draw.view, dim=Draw.any_dim, start=Draw.small, length=Draw.small),
    "unfold": _with(Draw.view, dim=Draw.any_dim, size=Draw.small, step=Draw.small),
}


def random_calls(name, count, stretch=1):
    return [Call(name, *DRAWS[name](Draw(seed, stretch))) for seed in range(count)]
