"""A user's project in the current folder, and the commands that they would run in it."""

import subprocess
import sys
from pathlib import Path

from adjgen.commands import main
from click.testing import CliRunner


def spec(op, formula="2 * x"):
    return f"ops:\n  {op}:\n    inputs: {{x: float}}\n    outputs: {{y: float}}\n    formula: y = {formula}\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def build(*arguments):
    return CliRunner().invoke(main, ["build", *(arguments or ["specs"])], catch_exceptions=False)


def contents(folder="generated"):
    paths = Path(folder).rglob("*")
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def python(code):
    # Without -B, an import would leave bytecode that differs from a build's.
    result = subprocess.run([sys.executable, "-Bc", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()
