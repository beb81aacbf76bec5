"""The first example, run as the README says."""

import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from adjgen.commands import main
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
