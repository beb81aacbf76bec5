"""A missing CuPy, GPU or NVRTC gives an error that names the fix."""

import sys
from unittest import mock

import pytest
from adjgen.runtime import nvrtc
from adjgen.runtime.cuda import Cuda

INSTALL = r"pip install '\.\[cuda\]'"


@pytest.fixture
def cupy(monkeypatch):
    stand_in = mock.Mock(__version__="13.6.0")
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    return stand_in


def test_without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(RuntimeError, match=f"need CuPy.*{INSTALL}"):
        Cuda(0)


def test_with_an_old_cupy(cupy):
    del cupy.cuda.Stream.from_external
    with pytest.raises(RuntimeError, match=f"CuPy 14 or later, not 13.6.0.*{INSTALL}"):
        Cuda(0)


def test_without_a_driver(cupy):
    cupy.cuda.runtime.getDeviceCount.side_effect = RuntimeError("cudaErrorInsufficientDriver")
    with pytest.raises(RuntimeError, match=r"no GPU.*cudaErrorInsufficientDriver.*nvidia-smi"):
        Cuda(0)


def test_without_that_gpu(cupy):
    cupy.cuda.runtime.getDeviceCount.return_value = 2
    with pytest.raises(RuntimeError, match=r"no cuda:2.*CUDA_VISIBLE_DEVICES"):
        Cuda(2)


def test_without_nvrtc(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    nvrtc._library.cache_clear()
    with pytest.raises(RuntimeError, match=f"NVRTC.*{INSTALL}"):
        nvrtc.compile_source("op", "", "sm_90")


def test_a_failed_compilation_quotes_nvrtc():
    with pytest.raises(RuntimeError, match=r"(?s)compile op.bwd for sm_90.*undeclared"):
        nvrtc.compile_source("op.bwd", "int x = undeclared;", "sm_90")
