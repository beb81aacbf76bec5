"""docs/ops.md says what the specs do."""

import runpy
from pathlib import Path

from tensor_peers import FILES

ROOT = Path(__file__).parents[1]


def test_the_page_is_current():
    page = runpy.run_path(str(ROOT / "tools" / "op_reference.py"))["page"]()
    assert all(f"### tensor.{name}\n" in page for name in FILES)
    is_current = (ROOT / "docs" / "ops.md").read_text(encoding="utf-8") == page
    assert is_current, "run `python tools/op_reference.py`"
