r"""A few passes under AddressSanitizer. Any other tests can be run under it too:

    CXX="env LD_PRELOAD= c++ -fsanitize=address" ASAN_OPTIONS=detect_leaks=0 \
    LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" \
    pytest --capture=sys

The compiler is several times slower with the sanitizer preloaded into it. The sanitizer needs libstdc++
from the start if PyTorch is to throw an exception, and pytest's usual capture would swallow its report.
"""

import os
import subprocess
import sys
from pathlib import Path

import adjgen
import pytest
from sanitized_calls import SPEC

BACKENDS = ["cpu", "cuda-host"]


@pytest.fixture(scope="module")
def run_sanitized():
    found = subprocess.run(["c++", "-print-file-name=libasan.so"], capture_output=True, text=True, check=True)
    if not (library := Path(found.stdout.strip())).is_absolute():
        pytest.skip("`c++` has no libasan.so")
    variables = os.environ | {
        # Tracking the scope of each inlined local would keep them all in memory, which is slow to compile.
        "CXX": "env LD_PRELOAD= c++ -fsanitize=address -fno-sanitize-address-use-after-scope",
        "LD_PRELOAD": str(library),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    adjgen.loads(SPEC)  # Generating is quicker out here, and the cache is shared.

    def run(*arguments):
        command = [sys.executable, Path(__file__).with_name("sanitized_calls.py"), *arguments]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    return run


def test_kernels_stay_inside_their_arrays(run_sanitized):
    process = run_sanitized("call_in_bounds", *BACKENDS)
    assert process.returncode == 0, process.stderr
    assert process.stdout.split() == BACKENDS


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_overrun_is_caught(run_sanitized, backend):
    process = run_sanitized("overrun", backend)
    assert process.returncode != 0
    assert "AddressSanitizer" in process.stderr
    assert "to the right of 4000-byte region" in process.stderr or "after 4000-byte region" in process.stderr
