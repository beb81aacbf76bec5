"""The benchmark harness runs, and refuses to time a wrong result. Nothing here depends on speed."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytest.importorskip("jax")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def importable_benchmarks(monkeypatch: pytest.MonkeyPatch) -> None:
    """The benchmarks are not installed with the package."""
    monkeypatch.syspath_prepend(ROOT)


def run_small_case(*options: str | Path) -> subprocess.CompletedProcess[str]:
    # In a process of its own, because the command changes the allocator for good.
    command = [sys.executable, "-m", "benchmarks", "mish", "--scale=1e-4", "--rounds=1", *options]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_case_runs_and_its_peers_can_be_reused(tmp_path: Path) -> None:
    saved = tmp_path / "run.json"
    first = run_small_case("--peer=eager", "--peer=jax", "--json", saved)
    assert first.returncode == 0, first.stderr
    assert "| mish | 400 | bwd_bwd |" in first.stdout
    assert "not one-run" not in first.stdout
    passes = json.loads(saved.read_text())["cases"]["mish"]["passes"]
    assert [result["bytes_moved"] for result in passes.values()] == [2 * 1600, 3 * 1600, 5 * 1600]
    assert all(result["seconds"].keys() == {"ours", "eager", "jax"} for result in passes.values())
    assert all(result["extra_bytes"].keys() == {"ours", "eager", "jax"} for result in passes.values())

    second = run_small_case("--peers-from", saved)
    assert second.returncode == 0, second.stderr
    assert "Worst pass: mish." in second.stdout
    assert "not one-run" in second.stdout


def test_peak_memory_sees_through_recycling_and_pools() -> None:
    script = """
from benchmarks import process
assert process.recycle_memory()
import adjgen, numpy
from functools import partial
from benchmarks import memory, timing

def one_after_another():
    for megabytes in (10, 40, 20, 30):
        numpy.ones(megabytes * 10**6, numpy.uint8)

# Scattered before it is gathered, `total` has to be kept in the workspace.
op = adjgen.loads('''
ops:
  totals:
    inputs:
      x: float[N]
      index: int[N]
    outputs:
      y: float[N]
    formula: |
      total[index[n]:N] += x[n]
      y[n] = total[index[n]]
''').totals
for run in partial(one_after_another), partial(op, numpy.ones(10**6), numpy.arange(10**6)):
    run()
    print(memory.peak_bytes(timing.Call(run, lambda results: None)) / 1e6)
"""
    process = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    temporaries, result_and_workspace = map(float, process.stdout.split())
    assert temporaries == pytest.approx(40, abs=2)
    assert result_and_workspace > 8 + 8 - 2


@pytest.mark.parametrize(
    ("formula", "culprit"),
    [
        ("1.01 * x * tanh(softplus(x))", "mish.forward, ours"),
        ("x * stop_gradient(tanh(softplus(x)))", "mish.bwd, ours"),
    ],
)
def test_a_wrong_result_is_detected(tmp_path: Path, formula: str, culprit: str) -> None:
    from benchmarks.comparison import MismatchError
    from benchmarks.measure import Plan, measure_case
    from benchmarks.suites import select

    spec = tmp_path / "wrong.yaml"
    spec.write_text(
        f"""
        ops:
          mish:
            inputs:
              x: float @Diff
            outputs:
              y: float
            formula: y = {formula}
        """
    )
    [(_, mish)] = select(["mish"])
    with pytest.raises(MismatchError, match=culprit):
        measure_case(replace(mish, spec=spec), 100, Plan("cpu", "numpy", peers=(), rounds=1))


def test_the_ratio_takes_the_fastest_peer_for_each_pass() -> None:
    from benchmarks.results import CaseResult, PassResult

    forward = PassResult(0, {"ours": 1, "eager": 2, "jax": 50})
    bwd = PassResult(0, {"ours": 3, "eager": 50, "jax": 18})
    assert CaseResult("dense", 1, {"forward": forward, "bwd": bwd}).ratio == (2 + 18) / (1 + 3)
