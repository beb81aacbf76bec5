"""Threads, forks, the compiler and the kernel cache."""

import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import adjgen
import numpy as np
import pytest
from numpy.testing import assert_array_equal

SPEC = """
ops:
  scaled:
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff
    outputs:
      y: float[..., D]
    formula: y[d] = x[d] * weight[d]
    order: 1
"""
CALL = "assert (module.scaled(x, x[0]) == 4).all()"


@pytest.fixture(scope="module")
def ops():
    return adjgen.loads(SPEC)


@pytest.fixture(scope="module")
def package(ops, tmp_path_factory):
    """A copy of the cached package, under a name that can be imported."""
    return shutil.copytree(Path(ops.__file__).parent, tmp_path_factory.mktemp("project") / "generated")


@pytest.fixture
def run(package):
    """Runs a script in a new process, where `module` is imported as a user's generated module is."""

    def run(script, **environment):
        preamble = (
            f"import os, sys; sys.path.insert(0, {str(package.parent)!r}); import numpy as np\n"
            f"import {package.name}.spec as module; x = np.full((2000, 500), 2.0)\n"
        )
        command = [sys.executable, "-c", preamble + textwrap.dedent(script)]
        variables = os.environ | {name: str(value) for name, value in environment.items()}
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)

    return run


def assert_succeeds(process):
    assert process.returncode == 0, process.stderr


def test_threads_get_the_same_bits_as_a_lone_call(ops):
    arrays = [np.random.default_rng(rows).normal(size=(rows, 300)) for rows in (3, 900, 50, 2000)]

    def gradient(x):
        return ops.scaled.bwd(x, x, x[0]).d_weight

    expected = [gradient(x) for x in arrays]
    with ThreadPoolExecutor(4) as pool:
        for result, array in zip(pool.map(gradient, arrays * 10), expected * 10, strict=True):
            assert_array_equal(result, array)


def test_large_results_begin_a_cache_line(ops):
    assert all(ops.scaled(np.ones((n, 300)), np.ones(300)).ctypes.data % 64 == 0 for n in range(100, 108))


def test_a_call_imports_no_compiler_or_framework(run):
    assert_succeeds(run(CALL + "; assert not {'adjgen', 'sympy', 'torch', 'jax', 'cupy'} & set(sys.modules)"))


def test_a_child_forked_after_a_threaded_call_returns(run):
    script = f"""
        import signal
        {CALL}
        if not (child := os.fork()):
            signal.alarm(30)
            {CALL}
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        {CALL}
    """
    assert_succeeds(run(script, OMP_NUM_THREADS=2))


def test_a_missing_compiler_names_the_fix(run):
    assert "set CXX" in run(CALL, CXX="no-such-compiler").stderr


def test_a_compiler_without_openmp_runs_serially(run, tmp_path):
    compiler = tmp_path / "plain c++"
    compiler.write_text('#!/bin/sh\ncase "$*" in *-fopenmp*) exit 1;; esac\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    assert_succeeds(run(CALL, CXX=compiler, ADJGEN_CACHE_DIR=tmp_path / "cache"))


def test_new_sizes_and_processes_reuse_the_cache(run, tmp_path):
    assert_succeeds(run(CALL, ADJGEN_CACHE_DIR=tmp_path))
    entries = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert_succeeds(run("module.scaled(x[:7, :9], x[0, :9])", ADJGEN_CACHE_DIR=tmp_path))
    assert entries and entries == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}


def test_a_cache_that_cannot_be_written_is_no_obstacle(run, tmp_path):
    (tmp_path / "file").touch()
    assert_succeeds(run(CALL, ADJGEN_CACHE_DIR=tmp_path / "file" / "cache"))


def test_a_module_refuses_the_kernels_of_another_build(ops):
    launcher = ops.scaled._forward
    stale = type(launcher)(launcher.planner.signature, launcher.planner.description._replace(digest="0" * 16))
    with pytest.raises(RuntimeError, match="has changed since its module was imported"):
        stale((np.ones(3), np.ones(3)), (), None, None)
