"""The `adjgen` command for a checkout, with nothing installed but the dependencies."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    # The folder `generator` is the package `adjgen`.
    found = importlib.util.spec_from_file_location("adjgen", Path(__file__).parent / "generator/__init__.py")
    assert found and found.loader
    sys.modules["adjgen"] = importlib.util.module_from_spec(found)
    found.loader.exec_module(sys.modules["adjgen"])
    importlib.import_module("adjgen.commands").main(prog_name="adjgen")
