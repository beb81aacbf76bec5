"""Short specs as text, and the check that a mistake in one is reported where ▸ marks it."""

import textwrap

import adjgen
import pytest
from adjgen.spec import read_module


def op(name, inputs, outputs, formula, **keys):
    """An entry of `ops`. Declarations and conditions are separated by semicolons."""
    lines = [f"  {name}:"]
    for key, entries in {"inputs": inputs, **keys, "outputs": outputs}.items():
        bullet = "- " * (key == "requires")
        lines += [f"    {key}:", *(f"      {bullet}{entry}" for entry in entries.split("; "))]
    return "\n".join([*lines, "    formula: |", textwrap.indent(formula, " " * 6), ""])


def assert_reported(marked, cause):
    before = marked[: marked.index("▸")].split("\n")
    with pytest.raises(adjgen.SpecError) as caught:
        read_module(marked.replace("▸", "").encode(), "bad.yaml")
    assert cause in caught.value.message
    assert str(caught.value).startswith(f"bad.yaml:{len(before)}:{len(before[-1]) + 1}: ")
