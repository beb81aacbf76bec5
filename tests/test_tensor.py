"""Every op of the tensor library against PyTorch, to second order, on seeded random calls."""

import functools

import numpy as np
import pytest
from against_torch import SECOND_ORDER, leaves, normal
from numpy.testing import assert_allclose
from tensor_calls import DRAWS, random_calls
from tensor_peers import FILES, PEERS, Call

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")
BACKENDS = ["cpu", "cuda-host", pytest.param("gpu", marks=pytest.mark.gpu)]


def kernels_needed(call):
    """Roughly what tells a pass's compiled variants apart."""
    switches = [
        (name, value) for name, value in call.attrs.items() if isinstance(value, bool | str) and value
    ]
    first, *others = (array.shape for array in leaves(call.floats))
    core = {"matmul": 2, "scaled_dot_product_attention": 3}.get(call.name, 0)
    core = len(others[0]) - 1 if call.name.startswith("conv") else core
    counts = [np.prod(shape[: max(len(shape) - core, 0)]) for shape in (first, *others)]
    is_broadcast = [
        count < max(2, *counts) for count in counts[: 1 if call.name.startswith("conv") else None] if others
    ]
    is_last = np.ravel(call.attrs.get("dim") or -1)[0] in (-1, len(first) - 1)
    return repr([switches, is_broadcast, is_last, [each is None for each in call.floats]])


@functools.cache
def calls_of(name):
    """Those that PyTorch refuses, and the others in groups that share kernels, the largest first."""
    refused, groups = [], {}
    for call in random_calls(name, 150):
        key = "" if FILES[name].stem == "views" else kernels_needed(call)
        (refused if call.is_refused() else groups.setdefault(key, [])).append(call)
    return refused, sorted(groups.values(), key=len, reverse=True)


def test_the_library_has_57_ops_and_each_is_tested():
    assert len(FILES) == 57
    assert FILES.keys() == DRAWS.keys() == PEERS.keys()


# conv3d has no construct that conv2d lacks, and takes twice as long to compile.
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "conv3d")) for name in FILES]
)
def test_on_the_cpu(name):
    """A kernel takes a second to compile here, so this keeps to the calls of one variant."""
    refused, (commonest, *_) = calls_of(name)
    for call in refused + commonest[: None if FILES[name].stem == "views" else 30]:
        call.check("cpu", SECOND_ORDER if FILES[name].stem != "views" else (*SECOND_ORDER, "jvp", "adjoint"))


@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize("name", [name for name, path in FILES.items() if path.stem != "views"])
def test_other_variants_with_jvp_and_adjoint(name, backend):
    _, groups = calls_of(name)
    for group in groups[1:3] or groups:
        for call in group[:3]:
            call.check(backend)


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "stretch"), [("cpu", 1), ("cpu", 8), ("cuda-host", 1)])
@pytest.mark.parametrize("name", FILES)
def test_every_variant(name, backend, stretch):
    for call in random_calls(name, 100, stretch):
        call.check(backend)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shapes", "attrs"),
    [
        ("conv2d", [(4, 24, 41, 37), (24, 1, 3, 3), (24,)], {"groups": 24, "padding": (1, 4), "stride": 2}),
        ("conv2d", [(3, 16, 33, 35), (20, 8, 3, 2), (20,)], {"groups": 2, "padding": 3, "stride": (2, 3)}),
        ("conv1d", [(5, 18, 1001), (30, 18, 4), (30,)], {"padding": "same", "dilation": 3}),
        ("conv_transpose1d", [(5, 18, 701), (18, 7, 4), (14,)], {"groups": 2, "stride": 3, "dilation": 2}),
        ("max_pool2d", [(8, 16, 75, 83)], {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
        ("avg_pool2d", [(8, 16, 95, 83)], {"kernel_size": (3, 4), "padding": 1, "count_include_pad": False}),
        ("upsample2d", [(8, 16, 45, 43)], {"scale": (2, 3), "mode": "bilinear", "align_corners": True}),
        ("scaled_dot_product_attention", [(4, 131, 32), *[(2, 197, 32)] * 2, (131, 197)], {"causal": True}),
        ("softmax", [(700, 33, 90)], {"dim": 0}),
    ],
)
def test_a_call_large_enough_for_threads_and_specialised_kernels(name, shapes, attrs):
    Call(name, normal(*shapes), attrs).check("cpu")


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_variance_does_not_cancel(load):
    x = np.float32([40000, 40001, 40002, 40003])
    assert_allclose(load(FILES["variance"]).variance(x), 1.25, rtol=1e-6)
