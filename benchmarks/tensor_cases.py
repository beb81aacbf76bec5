"""The rows of the tensor benchmark: every op, and a second use of those whose speed depends on the use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
import yaml
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.case import LIBRARY_SPECS, Array, Draw, Formula

Shapes = Sequence[tuple[int, ...]]
LARGE, TINY = (2048, 1024), (2, 4)
IMAGES, TINY_IMAGES = [(16, 32, 64, 64)], [(1, 2, 4, 4)]
# PyTorch's vendor kernels are the peer of these.
VENDOR_TARGET = 0.7


def normal(draw: Draw, shapes: Shapes) -> list[Array]:
    return [draw.normal(*shape) for shape in shapes]


def positive(draw: Draw, shapes: Shapes) -> list[Array]:
    return [draw.uniform(0.5, 2, *shape) for shape in shapes]


def lookup(dim: int, draw: Draw, shapes: Shapes) -> list[Array]:
    return [draw.normal(*shapes[0]), draw.integers(shapes[0][dim], *shapes[1])]


@dataclass(frozen=True)
class Row:
    """`name` is the op's, with any remark after a colon. `torch` takes the arrays, then the attrs by name."""

    name: str
    torch: Formula
    attributes: dict[str, Any] = field(default_factory=dict)
    large: Shapes = (LARGE,)
    tiny: Shapes = (TINY,)
    draw: Callable[[Draw, Shapes], list[Array]] = normal
    torch_second_order: Formula | None = None
    # The least ratio that a large pass should have.
    target: float = 0.9

    @property
    def op(self) -> str:
        return self.name.partition(":")[0]


def attention(query: Array, key: Array, value: Array, causal: bool) -> Array:
    return F.scaled_dot_product_attention(query, key, value, is_causal=causal)


def upsample(x: Array, scale: int, mode: str) -> Array:
    return F.interpolate(x, scale_factor=scale, mode=mode)


pair = partial(Row, large=[LARGE] * 2, tiny=[TINY] * 2)
scalar = partial(Row, attributes={"scalar": 1.7}, draw=positive)
image = partial(Row, large=IMAGES, tiny=TINY_IMAGES)
vendor = partial(Row, target=VENDOR_TARGET)
attending = partial(
    vendor,
    torch=attention,
    large=[(4, 8, 256, 64)] * 3,
    tiny=[(1, 2, 4, 4)] * 3,
    torch_second_order=sdpa_kernel(SDPBackend.MATH)(attention),
)

ROWS = [
    pair("add", torch.add),
    Row("add:bias", torch.add, {}, [LARGE, LARGE[1:]], [TINY, TINY[1:]]),
    pair("subtract", torch.subtract),
    pair("multiply", torch.multiply),
    pair("divide", torch.divide, draw=positive),
    pair("pow", torch.pow, draw=positive),
    scalar("add_scalar", lambda x, scalar: x + scalar),
    scalar("sub_scalar", lambda x, scalar: x - scalar),
    scalar("mul_scalar", lambda x, scalar: x * scalar),
    scalar("div_scalar", lambda x, scalar: x / scalar),
    scalar("pow_scalar", lambda x, scalar: x**scalar),
    Row("pow_scalar:square", lambda x, scalar: x**scalar, {"scalar": 2.0}),
    scalar("rsub_scalar", lambda x, scalar: scalar - x),
    scalar("rdiv_scalar", lambda x, scalar: scalar / x),
    *(Row(name, getattr(torch, name), draw=positive) for name in ("sqrt", "log", "log2", "log10")),
    *(
        Row(name, getattr(torch, name))
        for name in ("abs", "exp", "expm1", "sin", "cos", "tanh", "relu", "sigmoid")
    ),
    *(Row(name, getattr(F, name)) for name in ("silu", "leaky_relu", "elu")),
    Row("gelu", F.gelu, {"approximate": "tanh"}),
    Row("gelu:erf", F.gelu, {"approximate": "none"}),
    Row(
        "clamp",
        lambda x, min_value, max_value: x.clamp(min_value, max_value),
        {"min_value": -1.0, "max_value": 0.5},
    ),
    Row("softmax", torch.softmax, {"dim": -1}),
    Row("softmax:dim=0", torch.softmax, {"dim": 0}),
    Row("log_softmax", torch.log_softmax, {"dim": -1}),
    Row("sum", torch.sum, {"dim": -1}),
    Row("sum:dim=0", torch.sum, {"dim": 0}),
    Row("sum:all", torch.sum),
    Row("mean", torch.mean, {"dim": -1}),
    Row("variance", partial(torch.var, correction=0), {"dim": -1}),
    Row("matmul", torch.matmul, {}, [(512, 512)] * 2, [(2, 4), (4, 3)]),
    Row("matmul:batched", torch.matmul, {}, [(64, 128, 64), (64, 64, 128)], [(2, 2, 4), (2, 4, 3)]),
    vendor(
        "conv1d", F.conv1d, {"padding": 2}, [(16, 64, 512), (64, 64, 5), (64,)], [(1, 2, 8), (2, 2, 5), (2,)]
    ),
    vendor(
        "conv2d",
        F.conv2d,
        {"padding": 1},
        [(8, 64, 32, 32), (64, 64, 3, 3), (64,)],
        [*TINY_IMAGES, (2, 2, 3, 3), (2,)],
    ),
    vendor(
        "conv2d:stride=2",
        F.conv2d,
        {"padding": 1, "stride": 2},
        [(8, 32, 64, 64), (64, 32, 3, 3), (64,)],
        [*TINY_IMAGES, (2, 2, 3, 3), (2,)],
    ),
    vendor(
        "conv2d:depthwise",
        F.conv2d,
        {"padding": 1, "groups": 32},
        [(8, 32, 64, 64), (32, 1, 3, 3), (32,)],
        [(1, 32, 2, 2), (32, 1, 3, 3), (32,)],
    ),
    vendor(
        "conv3d",
        F.conv3d,
        {"padding": 1},
        [(2, 16, 16, 32, 32), (16, 16, 3, 3, 3), (16,)],
        [(1, 2, 3, 3, 3), (2, 2, 3, 3, 3), (2,)],
    ),
    vendor(
        "conv_transpose1d",
        F.conv_transpose1d,
        {"stride": 2, "padding": 1},
        [(16, 64, 512), (64, 64, 4), (64,)],
        [(1, 2, 4), (2, 2, 4), (2,)],
    ),
    image("max_pool2d", F.max_pool2d, {"kernel_size": 2}),
    image("max_pool2d:overlapping", F.max_pool2d, {"kernel_size": 3, "stride": 2, "padding": 1}),
    image("avg_pool2d", F.avg_pool2d, {"kernel_size": 2}),
    Row("upsample2d", upsample, {"scale": 2, "mode": "nearest"}, [(16, 32, 32, 32)], TINY_IMAGES),
    Row("upsample2d:bilinear", upsample, {"scale": 2, "mode": "bilinear"}, [(16, 32, 32, 32)], TINY_IMAGES),
    image(
        "pad2d",
        lambda x, **sides: F.pad(x, (*sides.values(),)),
        {"left": 1, "right": 2, "top": 1, "bottom": 2},
    ),
    Row(
        "gather",
        lambda x, indices: F.embedding(indices, x),
        {},
        [(8192, 256), (64, 128)],
        [TINY, (2, 2)],
        partial(lookup, 0),
    ),
    Row(
        "index_select",
        lambda x, indices, dim: x.index_select(dim, indices),
        {"dim": 0},
        [LARGE, (2048,)],
        [TINY, (3,)],
        partial(lookup, 0),
    ),
    Row(
        "index_select:dim=1",
        lambda x, indices, dim: x.index_select(dim, indices),
        {"dim": 1},
        [LARGE, (1024,)],
        [TINY, (3,)],
        partial(lookup, 1),
    ),
    Row("tril", torch.tril),
    attending("scaled_dot_product_attention", attributes={"causal": False}),
    attending("scaled_dot_product_attention:causal", attributes={"causal": True}),
    Row("transpose", lambda x: x.transpose(-2, -1)),
    image("permute", lambda x, axes: x.permute(axes), {"axes": (0, 2, 3, 1)}),
    Row("reshape", torch.reshape, {"shape": (-1, 2)}),
    image("flatten", torch.flatten, {"start_dim": 1}),
    Row("squeeze", torch.squeeze, {"dim": 1}, [(2048, 1, 1024)], [(2, 1, 4)]),
    Row("unsqueeze", torch.unsqueeze, {"dim": 1}),
    Row("narrow", torch.narrow, {"dim": 1, "start": 1, "length": 512}, tiny=[(1, 514)]),
    Row(
        "unfold",
        lambda x, dim, size, step: x.unfold(dim, size, step),
        {"dim": 1, "size": 4, "step": 2},
        tiny=[(2, 8)],
    ),
    Row(
        "concat",
        lambda *parts, dim: torch.cat(parts, dim),
        {"dim": 1},
        [(2048, 512), (2048, 256), (2048, 256)],
        [TINY] * 3,
    ),
    Row(
        "split",
        lambda x, split_size, dim: x.split(split_size, dim),
        {"split_size": 1, "dim": 1},
        [(512, 4, 1024)],
    ),
]


# Each op's own file, since loading that spares building the rest of the library.
SPECS = {
    op: path
    for path in (LIBRARY_SPECS / "tensor").glob("*.yaml")
    for op in yaml.load(path.read_bytes(), yaml.BaseLoader)["ops"]
}


def select(names: Sequence[str]) -> list[Row]:
    files = {op: path.stem for op, path in SPECS.items()}
    known = {*files, *files.values(), *(each.name for each in ROWS)}
    if unknown := [name for name in names if name not in known]:
        raise LookupError(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(sorted(known))}.")
    return [each for each in ROWS if not names or {each.name, each.op, files.get(each.op)} & {*names}]
