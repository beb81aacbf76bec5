"""Turns spec files into test parameters: one for each pass of each op, with the reference's answer."""

import functools
from pathlib import Path

import pytest
import yaml
from adjgen import specs, verify

LIBRARY = Path(specs.__file__).parent
TEST_SPECS = Path(__file__).parent / "specs"
BENCHMARK_SPECS = Path(__file__).parents[1] / "benchmarks" / "specs"


@functools.cache
def ops_of(path):
    return verify.read_ops(path.read_text(encoding="utf-8"))


def distinct_ops(paths):
    """The `(path, name)` of each op, leaving out those whose text repeats an earlier one's."""
    first = {}
    for path in sorted(paths):
        document = yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)
        for name, op in document["ops"].items():
            text = repr(
                [document.get("constants"), document.get("functions"), sorted({**op, "doc": ""}.items())]
            )
            if "view" not in op:
                first.setdefault(text, (path, name))
    return list(first.values())


def every_pass(paths, variants, is_slow=lambda *_: False):
    """Parameters `(path, op, switches, pass_name, backend, dtype)`.

    Each value of each bool or choice attr comes up. `variants(pass_name)` lists the pairs of a back end
    and a dtype, which follow one another so that one process works out their expectation. Those for which
    `is_slow(path, op_name, pass_name, backend, dtype)` holds get that marker.
    """
    return [
        pytest.param(
            *(path, op, switches, name, backend, dtype),
            id="-".join([path.stem, op.name, *_labels(switches), name, backend, dtype]),
            marks=[pytest.mark.gpu]
            if backend == "gpu"
            else [pytest.mark.slow] * is_slow(path, op.name, name, backend, dtype),
        )
        for path, op in ((path, ops_of(path)[name]) for path, name in distinct_ops(paths))
        for switches in _switch_settings(op)
        for name in verify.pass_names(op)
        for backend, dtype in variants(name)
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
