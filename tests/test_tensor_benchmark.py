"""The tensor benchmark covers the library, and runs. Nothing here depends on speed."""

from pathlib import Path

import pytest
from tensor_peers import FILES


@pytest.fixture(autouse=True)
def importable_benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])


def test_every_op_has_a_row():
    from benchmarks.tensor_cases import ROWS, select

    assert {row.op for row in ROWS} == FILES.keys()
    assert [row.name for row in select(["tril", "sum:all"])] == ["sum:all", "tril"]
    with pytest.raises(LookupError, match="Unknown: triu"):
        select(["triu"])


def test_the_table_of_two_rows():
    from benchmarks.measure import Plan
    from benchmarks.tensor_cases import select
    from benchmarks.tensor_table import table

    lines = list(table(select(["concat", "split"]), ["tiny"], Plan("cpu", "numpy", ("eager",), 1), threads=1))
    assert [line.split(" | ")[0] for line in lines[2:5]] == ["| concat", "| split", "| **Geometric mean**"]
    assert all(line.count(" / ") == 4 for line in lines[2:4])
