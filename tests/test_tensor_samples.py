"""The tensor library on the sample and error inputs of PyTorch's own op tests."""

import pytest
import torch
from tensor_peers import FILES, Call

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


# Each of these takes a sample's arguments, and returns our float inputs, attrs and indices, or None where the
# sample uses something that our op does not have.
def arrays(*inputs, **_):
    return inputs, {}


def named(*names, inputs=1, rename=None):
    """The attrs after the `inputs` are `names`. Any other is left out, on both sides."""

    def translate(*arguments, **keywords):
        given = dict(zip(names, arguments[inputs:], strict=False))
        given |= {name: value for name, value in keywords.items() if name in names}
        return arguments[:inputs], {(rename or {}).get(name, name): value for name, value in given.items()}

    return translate


def with_scalar(x, other, **_):
    return ((x,), {"scalar": float(other.flatten()[0])}) if other.numel() else None


def clamp(x, *bounds):
    low, high = (None if bound is None else float(bound.flatten()[0]) for bound in (*bounds, None)[:2])
    return (x,), {"min_value": low, "max_value": high}


def reduction(x, *_, dim=None, **__):
    """To PyTorch no axes mean every axis, and here none, as in NumPy."""
    return (x,), {"dim": None if dim == [] else dim}


def convolution(x, weight, bias=None, **attrs):
    return (x, weight, bias), attrs


def average_pool(x, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, _=None):
    attrs = {"kernel_size": kernel_size, "stride": stride, "padding": padding}
    return (x,), attrs | {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}


def interpolate(x, mode, align_corners, **_):
    """The samples have no whole scales."""
    attrs = {"scale": (2, 3), "mode": mode, "align_corners": bool(align_corners)}
    return ((x,), attrs) if mode in ("nearest", "bilinear") else None


def pad(x, amounts, *_):
    return (
        ((x,), dict(zip(["left", "right", "top", "bottom"], (*amounts, 0, 0), strict=False)))
        if x.ndim > 1
        else None
    )


def attention(query, key, value, attn_mask=None, is_causal=False, scale=None, **_):
    return (query, key, value, attn_mask), {"causal": is_causal, "scale": scale}


SAMPLES = {
    **{
        name: (name, arrays)
        for name in ["add", "pow", "matmul", "abs", "sqrt", "exp", "expm1", "log", "log2"]
    },
    **{name: (name, arrays) for name in ["log10", "sin", "cos", "tanh", "sigmoid"]},
    **{name: (f"nn.functional.{name}", arrays) for name in ["relu", "silu"]},
    **{name: (name, named("dim")) for name in ["softmax", "log_softmax", "squeeze", "unsqueeze"]},
    **{
        name: (f"nn.functional.{name}", convolution)
        for name in ["conv1d", "conv2d", "conv3d", "conv_transpose1d"]
    },
    **{f"{name}_scalar": (name, with_scalar) for name in ["add", "sub", "mul", "div", "pow", "rsub"]},
    "rdiv_scalar": ("__rdiv__", with_scalar),
    "subtract": ("sub", arrays),
    "multiply": ("mul", arrays),
    "divide": ("div", arrays),
    "gelu": ("nn.functional.gelu", named("approximate")),
    "leaky_relu": ("nn.functional.leaky_relu", named("negative_slope")),
    "elu": ("nn.functional.elu", named("alpha")),
    "clamp": ("clamp", clamp),
    "variance": ("var", reduction),
    "sum": ("sum", reduction),
    "mean": ("mean", reduction),
    "max_pool2d": (
        "nn.functional.max_pool2d",
        named("kernel_size", "stride", "padding", "dilation", "ceil_mode"),
    ),
    "avg_pool2d": ("nn.functional.avg_pool2d", average_pool),
    "upsample2d": ("nn.functional.interpolate", interpolate),
    "pad2d": ("constant_pad_nd", pad),
    "transpose": ("mT", lambda x: ((x,), {}) if x.ndim else None),
    "permute": ("permute", named("axes")),
    "reshape": ("reshape", named("shape")),
    "flatten": ("flatten", named("start_dim", "end_dim")),
    "narrow": ("narrow", named("dim", "start", "length")),
    "concat": ("cat", named("dim")),
    "split": ("split", named("split_size", "dim")),
    "unfold": ("unfold", named("dim", "size", "step")),
    "gather": ("nn.functional.embedding", lambda x, indices, **_: ((x,), {}, (indices,))),
    "index_select": ("index_select", lambda x, dim, indices, **_: ((x,), {"dim": dim}, (indices,))),
    "tril": ("tril", named("diagonal", rename={"diagonal": "k"})),
    "scaled_dot_product_attention": ("nn.functional.scaled_dot_product_attention", attention),
}


def samples_of(torch_name):
    from torch.testing._internal.common_methods_invocations import op_db

    for info in op_db:
        if info.name == torch_name and torch.float64 in info.dtypes:
            yield from info.sample_inputs("cpu", torch.float64)
            yield from (
                (each.sample_input for each in info.error_inputs("cpu")) if info.error_inputs_func else ()
            )


def as_floats(tree):
    """Raises `TypeError` for what is not a float tensor."""
    if isinstance(tree, tuple | list):
        return [as_floats(each) for each in tree]
    if tree is not None and not (isinstance(tree, torch.Tensor) and tree.is_floating_point()):
        raise TypeError
    return None if tree is None else tree.double().numpy()


def calls_of(name):
    torch_name, translate = SAMPLES[name]
    for sample in samples_of(torch_name):
        try:
            floats, attrs, *indices = translate(sample.input, *sample.args, **sample.kwargs)
            yield Call(
                name, as_floats(floats), attrs, tuple(each.numpy() for group in indices for each in group)
            )
        except (TypeError, AttributeError):  # The sample is about another dtype, or has no counterpart here.
            continue


@pytest.mark.parametrize("name", FILES)
def test_samples(name):
    calls = list(calls_of(name))
    assert not all(call.is_refused() for call in calls)
    for call in calls:
        call.check("cpu")
