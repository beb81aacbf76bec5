"""Chooses the variants of a pass to compile ahead of time. There are far too many to take them all."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from .runtime.binding import evaluate, parameters
from .runtime.description import Schedule, Signature
from .runtime.packing import ABSENT, Slot, variant
from .runtime.plan import Planner

_REALS = {"float": "f32", "double": "f64"}


class Variant(NamedTuple):
    """What a call's arguments decide, whatever their sizes and device. `types` is the macro's text."""

    real: str
    types: str


def plain_variants(planner: Planner) -> Iterator[Variant]:
    """Those of calls with one float type, int64 indices, all gradients, and nothing broadcast."""
    signature, results = planner.signature, planner.description.results
    kinds = {array.name: array.kind for array in (*signature.inputs, *signature.outputs)}
    omissions = product(*([None, array.name] for array in signature.inputs if array.optional))
    for real, omitted, switches in product(_REALS, omissions, _switch_settings(signature)):
        elements = {"float": _REALS[real], "int": "i64", "bool": "b8"}
        slots = [
            ABSENT if each.like in omitted else Slot(f"{role}<{elements[kinds[each.like]]}>", ())
            for role, operands in [("Input", planner.arguments), ("Output", results)]
            for each in operands
        ]
        yield Variant(real, variant(signature, slots, switches))


def variant_of(source: str) -> Variant:
    macros = dict(re.findall(r"(?m)^#define ADJGEN_(\w+) (.*)", source.partition("//")[0]))
    return Variant(macros["REAL"], macros["VARIANT"])


def preambles(planner: Planner, variants: Iterable[Variant], back_end: str) -> Iterator[str]:
    """Each set of `#define` lines that the planner may put before the source for these variants."""
    for each, (number, schedule) in product(variants, enumerate(planner.description.schedules)):
        if _may_apply(schedule, planner.signature, each) and (
            back_end == "cpu" or schedule.kind != "stripes"
        ):
            macros = {"REAL": each.real, "SCHEDULE": number, "VARIANT": each.types, "SIZES": 0}
            lines = "".join(f"#define ADJGEN_{name} {value}\n" for name, value in macros.items())
            yield lines
            if back_end == "cpu" and any(buffer.role == "scattered" for buffer in schedule.buffers):
                yield f"{lines}#define ADJGEN_SHARED_SCATTERS 1\n"
            if back_end == "cuda" and any(kernel.scatters for kernel in schedule.kernels):
                yield f"{lines}#define ADJGEN_ORDERED 1\n"


def _switch_settings(signature: Signature) -> list[dict[str, Any]]:
    switches = [each for each in signature.attributes if each.kind in ("bool", "choice")]
    values = [each.choices or (False, True) for each in switches]
    return [
        {each.name: value for each, value in zip(switches, chosen, strict=True)}
        for chosen in product(*values)
    ]


def _may_apply(schedule: Schedule, signature: Signature, chosen: Variant) -> bool:
    """Only the switches are known, so a schedule that also depends on sizes is kept."""
    for switches in _switch_settings(signature):
        if f", {chosen.types}".endswith(f", {variant(signature, [], switches)}") and switches:
            return not switches.keys() >= {*parameters(schedule.applies)} or evaluate(
                schedule.applies, switches
            )
    return True
