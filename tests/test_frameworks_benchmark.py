"""The benchmark of autograd's overhead, which compares each path's results before it times them."""

from pathlib import Path

import pytest


@pytest.mark.slow
def test_it_prints_a_row_per_op_and_use(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent)
    from benchmarks import framework_paths

    tables = framework_paths.large_table(1e-3, 1, ["mish"]), framework_paths.small_table(1)
    assert [table.count("×") for table in tables] == [len(framework_paths.PATHS), 2]
