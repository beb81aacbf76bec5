"""Each op of the tensor library as PyTorch computes it, with our names for the attrs."""

import functools
from typing import NamedTuple

import adjgen
import pytest
import torch
import torch.nn.functional as F
import yaml
from against_reference import LIBRARY
from against_torch import EVERY_PASS, assert_passes_match, leaves, refilled
from backends import running_on
from torch.nn.attention import SDPBackend, sdpa_kernel

# Loading an op's own file spares building the rest of the library.
FILES = {
    name: path
    for path in sorted((LIBRARY / "tensor").glob("*.yaml"))
    for name in yaml.load(path.read_bytes(), yaml.BaseLoader)["ops"]
}


def softmax(x, dim=-1):
    """A row of nothing but `-inf` gives zeros, where PyTorch's gives NaN."""
    torch.softmax(x, dim)
    masked = x.isneginf().all(dim, keepdim=True)
    return torch.softmax(x.masked_fill(masked, 0), dim).masked_fill(masked, 0)


def gather(x, indices, dim=0):
    x = torch.atleast_1d(x)
    taken = x.index_select(dim, indices.flatten())
    dim %= x.ndim
    return taken.reshape(x.shape[:dim] + indices.shape + x.shape[dim + 1 :])


def upsample2d(x, scale, mode="nearest", align_corners=False):
    """PyTorch needs the batch axis, and refuses `align_corners` where it does not matter."""
    align_corners = None if mode == "nearest" else align_corners
    if x.ndim not in (3, 4):
        raise ValueError("not an image")
    y = F.interpolate(x[None] if x.ndim == 3 else x, None, scale, mode, align_corners)
    return y[0] if x.ndim == 3 else y


@sdpa_kernel(SDPBackend.MATH)  # The others have no second derivative.
def attention(query, key, value, mask=None, scale=None, causal=False):
    if causal and mask is not None:
        mask, causal = mask + torch.full((query.shape[-2], key.shape[-2]), -torch.inf).triu(1), False
    grouped = query.ndim > 2 and key.ndim > 2 and key.shape[-3] != query.shape[-3]
    return F.scaled_dot_product_attention(
        query, key, value, mask, is_causal=causal, scale=scale, enable_gqa=grouped
    )


PEERS = {
    **{name: getattr(torch, name) for name in ["add", "subtract", "multiply", "divide", "pow", "matmul"]},
    **{name: getattr(torch, name) for name in ["abs", "sqrt", "exp", "expm1", "log", "log2", "log10"]},
    **{name: getattr(torch, name) for name in ["sin", "cos", "tanh", "relu", "sigmoid", "sum", "mean"]},
    **{name: getattr(torch, name) for name in ["reshape", "flatten", "unsqueeze", "narrow"]},
    **{name: getattr(F, name) for name in ["silu", "conv1d", "conv2d", "conv3d", "conv_transpose1d"]},
    **{name: getattr(F, name) for name in ["max_pool2d", "avg_pool2d"]},
    "add_scalar": lambda x, scalar: x + scalar,
    "sub_scalar": lambda x, scalar: x - scalar,
    "mul_scalar": lambda x, scalar: x * scalar,
    "div_scalar": lambda x, scalar: x / scalar,
    "pow_scalar": lambda x, scalar: x**scalar,
    "rsub_scalar": lambda x, scalar: scalar - x,
    "rdiv_scalar": lambda x, scalar: scalar / x,
    "gelu": functools.partial(F.gelu, approximate="tanh"),
    # These two have slope 1 at 0, where PyTorch's have that of their negative side.
    "leaky_relu": lambda x, **attrs: torch.where(x == 0, x, F.leaky_relu(x, **attrs)),
    "elu": lambda x, **attrs: torch.where(x == 0, x, F.elu(x, **attrs)),
    "clamp": lambda x, min_value=None, max_value=None: torch.clamp(x, min_value, max_value),
    "softmax": softmax,
    "log_softmax": lambda x, dim=-1: torch.log_softmax(x, dim),
    "variance": lambda x, dim=None: torch.var(x, dim, correction=0) if x.numel() else x.mean(dim),
    "upsample2d": upsample2d,
    "pad2d": lambda x, left, right, top, bottom: F.pad(x, (left, right, top, bottom)),
    "transpose": lambda x: x.transpose(-2, -1),
    "permute": lambda x, axes: torch.permute(x, axes),
    "squeeze": lambda x, dim=None: x.squeeze() if dim is None else x.squeeze(dim),
    "concat": torch.cat,
    "split": lambda x, split_size, dim=0: torch.split(x, split_size, dim),
    "unfold": lambda x, dim, size, step: x.unfold(dim, size, step),
    "gather": gather,
    "index_select": lambda x, indices, dim=0: torch.index_select(x, dim, indices),
    "tril": lambda x, k=0: torch.tril(x, k),
    "scaled_dot_product_attention": attention,
}


class Call(NamedTuple):
    """An entry of `floats` is an array, a list of arrays or None."""

    name: str
    floats: list
    attrs: dict
    indices: tuple = ()

    def __repr__(self):
        shapes = [array.shape for array in leaves([self.floats, self.indices])]
        return f"{self.name} with shapes {shapes} and {self.attrs}"

    def is_refused(self):
        """By PyTorch."""
        tensors = refilled(self.floats, map(torch.tensor, leaves(self.floats)))
        try:
            PEERS[self.name](*tensors, *map(torch.tensor, self.indices), **self.attrs)
        except (RuntimeError, IndexError, TypeError, ValueError):
            return True
        return False

    def check(self, backend, passes=EVERY_PASS):
        """Our op must agree with PyTorch's, or refuse as that does, with its name and the cause."""
        with running_on(backend, adjgen.load(FILES[self.name])) as module:
            op, peer = getattr(module, self.name), functools.partial(PEERS[self.name], **self.attrs)
            try:
                if self.is_refused():
                    with pytest.raises((ValueError, TypeError, IndexError), match=rf"^{self.name}: .*`"):
                        op(*self.floats, *self.indices, **self.attrs)
                else:
                    assert_passes_match(
                        op, peer, self.floats, self.indices, self.attrs, passes, self.name == "split"
                    )
            except BaseException as error:
                error.add_note(repr(self))
                raise
