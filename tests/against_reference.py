"""Turns spec files into test parameters: one for each pass of each op, with the reference's answer."""

import functools
from pathlib import Path

import pytest
from adjgen import specs, verify

LIBRARY = Path(specs.__file__).parent
TEST_SPECS = Path(__file__).parent / "specs"


@functools.cache
def ops_of(path):
    return verify.read_ops(path.read_text(encoding="utf-8"))


def every_pass(paths):
    """Parameters `(path, op, switches, pass_name)`. Each value of each bool or choice attr comes up."""
    return [
        pytest.param(path, op, switches, name, id="-".join([path.stem, op.name, *_labels(switches), name]))
        for path in sorted(paths)
        for op in ops_of(path).values()
        for switches in _switch_settings(op)
        for name in verify.pass_names(op)
    ]


@functools.cache
def expectation(op, switches, pass_name):
    """Cached, because it serves every back end and dtype."""
    return verify.expect(op, pass_name, _case(op, switches))


@functools.cache
def _case(op, switches):
    return verify.find_case(op, attrs=dict(switches))


def _switch_settings(op):
    # All switches advance together: trying every combination would cost a compile for each.
    values = {
        name: attr.choices or (False, True)
        for name, attr in op.attrs.items()
        if attr.kind in ("bool", "choice")
    }
    count = max(map(len, values.values()), default=1)
    return [tuple((name, each[turn % len(each)]) for name, each in values.items()) for turn in range(count)]


def _labels(switches):
    return [f"{name}={value}" for name, value in switches]
