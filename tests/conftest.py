"""The settings of a test run, and the fixtures that several files use."""

import contextlib
import os
from pathlib import Path

import adjgen
import backends
import projects
import pytest


def pytest_configure(config):
    # Set before xdist starts its workers, so that they and any subprocess share the compiled kernels.
    if not os.environ.get("ADJGEN_CACHE_DIR"):
        os.environ["ADJGEN_CACHE_DIR"] = str(config.rootpath / ".pytest_cache" / "kernels")
    # The other workers keep the cores busy, so spinning threads and parallel builds only waste time.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("ADJGEN_JOBS", "1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := backends.why_no_gpu()):
        pytest.skip(reason)


@pytest.fixture(params=["cpu", "cuda-host", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    """The back end's name. To narrow it, use `@pytest.mark.parametrize("backend", ["cpu"])`."""
    return request.param


@pytest.fixture
def load(backend):
    """`load(spec)` is the module of a spec's text or `Path`. Its ops run on `backend` with NumPy arrays."""
    with contextlib.ExitStack() as stack:

        def load(spec):
            module = adjgen.load(spec) if isinstance(spec, Path) else adjgen.loads(spec)
            return stack.enter_context(backends.running_on(backend, module))

        yield load


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Enters a folder with two small specs."""
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    projects.write({"specs/plain.yaml": projects.spec("double")})
    projects.write({"specs/nested/inner.yml": projects.spec("triple", "3 * x")})
