"""Convolutions, which are products over windows, against PyTorch's."""

import functools

import pytest
from against_reference import BENCHMARK_SPECS, LIBRARY
from against_torch import assert_matches_torch, normal
from backends import slow_on_cpu
from torch.nn import functional


@pytest.mark.parametrize(
    ("channels", "filters", "length", "width", "attrs"),
    [
        (3, 7, 70, 3, {}),
        (6, 18, 37, 4, {"groups": 2, "stride": 2, "padding": 1}),
        (9, 6, 50, 2, {"groups": 3, "stride": 3, "dilation": 2, "padding": 4}),
        (5, 5, 19, 3, {"groups": 5, "dilation": 3, "padding": 3}),
        (2, 65, 5, 5, {"stride": 2}),
        (87, 3, 9, 3, {"stride": 2, "dilation": 2, "padding": 2}),
    ],
    ids=str,
)
def test_conv1d(load, backend, channels, filters, length, width, attrs):
    batch = 1 if backend == "cuda-host" else 3
    inputs = normal((batch, channels, length), (filters, channels // attrs.get("groups", 1), width), filters)
    function = functools.partial(functional.conv1d, **attrs)
    assert_matches_torch(load(LIBRARY / "windows.yaml").conv1d, function, inputs, **attrs)


@pytest.mark.parametrize(
    ("image", "weight", "attrs"),
    [
        ((2, 3, 5, 19), (7, 3, 3, 2), {"padding": 1}),
        ((2, 2, 7, 9), (17, 2, 2, 3), {"stride": 2, "padding": 2}),
        ((2, 29, 3, 7), (2, 29, 3, 3), {"stride": 3}),
        ((2, 1, 2, 67), (2, 1, 1, 1), {}),
    ],
    ids=str,
)
@slow_on_cpu
def test_conv2d(load, image, weight, attrs):
    op, function = (
        load(BENCHMARK_SPECS / "contractions.yaml").conv2d,
        functools.partial(functional.conv2d, **attrs),
    )
    assert_matches_torch(op, function, normal(image, weight, weight[0]), **attrs)
