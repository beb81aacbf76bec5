"""Spells a call in the types and words of `common/arguments.h`."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .batching import OUTER_AXES, Batching, Placement, stored_layout
from .description import Signature
from .device import Runner
from .elements import KERNEL_TYPES
from .staging import Run, Stage


class Slot(NamedTuple):
    """One array of a pass: its C++ type, the fields of `Strides` after `data`, and any stand-in for it."""

    type: str
    strides: tuple[int, ...]
    stage: Stage | None = None


ABSENT = Slot("Absent", (0,) * (OUTER_AXES + 3))


def input_slot(batching: Batching, placement: Placement) -> Slot:
    repeated = ", true" if batching.is_repeated(placement) else ""
    stage = Stage(placement.argument.layout, placement.stored, is_result=False) if placement.staged else None
    element = KERNEL_TYPES[placement.stored.element]
    return Slot(f"Input<{element}{repeated}>", (*batching.strides(placement), 0), stage)


def result_slot(batching: Batching, placement: Placement, workers: int, real: str) -> Slot:
    argument = placement.argument
    if argument.summed:
        whole = stored_layout(argument, batching.batch, real)
        if placement.stored.bytes * workers < whole.bytes:
            stage = Stage(argument.layout, placement.stored, is_result=True, copies=workers)
            repeated = "true" if batching.is_repeated(placement) else "false"
            return Slot(f"Summed<{repeated}>", (*batching.strides(placement), stage.worker_step), stage)
        placement = placement._replace(stored=whole)  # the gradient of every item takes less room
    copy = Stage(argument.layout, placement.stored, is_result=True) if placement.staged else None
    return Slot(f"Output<{KERNEL_TYPES[placement.stored.element]}>", (*batching.strides(placement), 0), copy)


def variant(signature: Signature, slots: Sequence[Slot], values: Mapping[str, Any]) -> str:
    """The template arguments of a pass."""
    words = [slot.type for slot in slots]
    for attribute in signature.attributes:
        if attribute.kind == "bool":
            words.append("true" if values[attribute.name] else "false")
        elif attribute.kind == "choice":
            words.append(str(attribute.choices.index(values[attribute.name])))
    return ", ".join(words)


def with_packing(
    runner: Runner,
    signature: Signature,
    attributes: Sequence[Any],
    values: Mapping[str, Any],
    batching: Batching,
    slots: Sequence[Slot],
    places: Iterable[tuple[int, ...]],
) -> Run:
    """Packs what the plan fixes once, leaving holes for the addresses and the caller's float attrs."""
    fields: list[bytes | int | float] = [_pack((*batching.outer, batching.inner))]
    for slot in slots:
        fields += [0, _pack(slot.strides)]
    address_fields = slice(1, len(fields), 2)
    fields.append(_pack([word for place in places for word in place] + [values[s] for s in signature.sizes]))

    float_fields = []
    for position, attribute in enumerate(signature.attributes):
        value = values[attribute.name]
        if attribute.kind == "float":
            if attributes[position] is not None:
                float_fields.append((len(fields), position))
            fields.append(value)
        elif attribute.kind in ("int", "ints"):
            fields.append(_pack(value if attribute.kind == "ints" else [value]))
    pack = struct.Struct("=" + "".join(map(_format, fields))).pack

    def run(addresses: list[int], attributes: Sequence[Any], workspace: int | None) -> None:
        filled = fields.copy()
        filled[address_fields] = addresses
        for field, position in float_fields:
            filled[field] = attributes[position]
        runner(pack(*filled), workspace)

    return run


def _pack(words: Sequence[int]) -> bytes:
    return struct.pack(f"={len(words)}q", *words)


def _format(field: bytes | int | float) -> str:
    return f"{len(field)}s" if isinstance(field, bytes) else "d" if isinstance(field, float) else "Q"
