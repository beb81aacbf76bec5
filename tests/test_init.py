"""`adjgen init`."""

from pathlib import Path

import pytest
from adjgen.commands import main
from click.testing import CliRunner
from projects import build, contents, python, write

pytestmark = pytest.mark.usefixtures("project")


def init(folder):
    return CliRunner().invoke(main, ["init", folder], catch_exceptions=False)


def test_the_project_builds_and_passes_its_checks(monkeypatch):
    assert "cd 'a start' && adjgen build specs/ && python fit_decay.py" in init("a start").output
    monkeypatch.chdir("a start")
    assert build().exit_code == 0
    assert python(Path("fit_decay.py").read_text()).endswith("Fitted 2.000 * exp(-0.700 * time).")


def test_nothing_is_overwritten():
    write({"start/fit_decay.py": "mine"})
    result = init("start")
    assert (result.exit_code, contents("start")) == (1, {"fit_decay.py": b"mine"})
    assert "fit_decay.py exists" in result.output
