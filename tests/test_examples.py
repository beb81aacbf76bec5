"""The first example, run as the README says, and the others small or against brute force."""

import contextlib
import importlib
import itertools
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import adjgen
import mpmath
import numpy as np
import pytest
import yaml
from adjgen.commands import main
from backends import running_on
from click.testing import CliRunner

ROOT = Path(__file__).parent.parent


def test_the_fit_recovers_the_parameters(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, ["build", "examples"]).exit_code == 0
    output = subprocess.check_output([sys.executable, "-m", "examples.fit_forces"], text=True)
    assert output.endswith("depth 0.8000, length 1.5000\n")


def test_the_readme_shows_the_example():
    shown = (ROOT / "README.md").read_text(encoding="utf-8").split("```yaml")[1].split("```")[0]
    assert yaml.safe_load(shown) == yaml.safe_load((ROOT / "examples/morse.yaml").read_text(encoding="utf-8"))


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_a_best_path_and_the_posteriors(seed):
    viterbi = example("viterbi")
    # Small integers make many paths tie.
    random = np.random.default_rng(seed)
    start, transition, evidence = (-1.0 * random.integers(3, size=shape) for shape in [3, (3, 3), (6, 3)])
    transition[0, 1] = -np.inf

    def score(path):
        return start[path[0]] + transition[path[:-1], path[1:]].sum() + evidence[range(6), path].sum()

    paths = np.array(list(itertools.product(range(3), repeat=6)))
    scores = np.array(list(map(score, paths)))
    best, path = viterbi["decode"](start, transition, evidence)
    assert best == score(path) == scores.max()

    likelihood, posterior = viterbi["contract"](start, transition, evidence, "log")
    assert np.exp(likelihood) == pytest.approx(np.exp(scores).sum())
    np.testing.assert_allclose(posterior, np.tensordot(np.exp(scores - likelihood), np.eye(3)[paths], 1))


@pytest.mark.parametrize("seed", range(5))
def test_the_independent_set_is_a_heaviest_one(seed):
    random = np.random.default_rng(seed)
    weights = random.integers(1, 3, size=11)
    edges = [pair for pair in itertools.combinations(range(11), 2) if random.random() < 0.25]
    subsets = (set(subset) for size in range(12) for subset in itertools.combinations(range(11), size))
    independent = [subset for subset in subsets if not any(map(subset.issuperset, edges))]

    total, chosen = example("independent_set")["heaviest_independent_set"](weights, edges)
    assert set(chosen) in independent
    assert total == weights[chosen].sum() == max(weights[list(subset)].sum() for subset in independent)


@pytest.mark.parametrize(("name", "line"), [("viterbi", ".LLLLLLLLLLL."), ("independent_set", "8 knights")])
def test_an_einsum_example_prints_its_answer(name, line, capsys):
    example(name)["main"]()
    assert line in capsys.readouterr().out


@pytest.fixture
def run(monkeypatch):
    """`run(name, emulated, *options)` is an example's output. The emulator compiles fast and runs slowly."""
    monkeypatch.syspath_prepend(ROOT)

    def run(name, emulated, *options):
        with contextlib.ExitStack() as stack:
            for spec in emulated:
                stack.enter_context(running_on("cuda-host", adjgen.load(ROOT / spec)))
            main = importlib.import_module(f"examples.{name}").main
            return CliRunner().invoke(main, list(map(str, options)), catch_exceptions=False).stdout

    return run


DIMENET = (
    "dimenet.__main__",
    ["specs/dimenet.yaml", "specs/tensor"],
    "--width=8",
    "--blocks=1",
    "--atoms=3",
    "--batch=1",
)


@pytest.mark.parametrize(
    ("arguments", "share"),
    [
        ((*DIMENET, "--steps=5"), 1),
        pytest.param((DIMENET[0], [], "--width=32", "--blocks=1", "--atoms=8"), 0.5, marks=pytest.mark.slow),
    ],
)
def test_dimenet_learns_forces(run, arguments, share):
    before, after = map(float, re.findall(r"force (\S+)", run(*arguments)))
    assert after < share * before


def test_dimenet_matches_the_unmodified_model(run, monkeypatch):
    # PyTorch Geometric keeps the zeros of the Bessel functions in float32, which would hide small errors.
    def zeros(degrees, count):
        return np.array(
            [[float(mpmath.besseljzero(n + 0.5, k + 1)) for k in range(count)] for n in range(degrees)]
        )

    monkeypatch.setattr("torch_geometric.nn.models.dimenet_utils.Jn_zeros", zeros)
    output = run(*DIMENET, "--compare", "--rounds=1")
    differences = re.search(r"energies (\S+), forces (\S+), weight gradients (\S+)", output).groups()
    assert max(map(float, differences)) < 1e-9
    assert "| Peak memory |" in output


def test_the_physics_informed_network_nears_the_solution(run, tmp_path):
    output = run(
        "poisson", ["examples/poisson.yaml"], "--steps=150", "--points=32", "--plot", tmp_path / "u.png"
    )
    assert float(output.split()[-1]) < 0.2
    assert (tmp_path / "u.png").read_bytes().startswith(b"\x89PNG")


def test_the_classifier_learns_digits(run):
    assert float(run("digits", [], "--steps=100").split()[-1].rstrip("%")) > 85
