"""NumPy's two spellings of a contraction, checked against the operands' shapes.

opt_einsum's parser is not used: it refuses a repeated output index, and its errors name no operand.
"""

import operator
import re
from collections import Counter
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple

Shape = tuple[int, ...]
# Indices are numbered from 0, because sets of strings would order a contraction differently in each process.
Labels = tuple[int, ...]
Term = tuple[str | int | EllipsisType, ...]


class Terms(NamedTuple):
    """The subscripts as written. An output of None is implicit."""

    inputs: tuple[Term, ...]
    output: Term | None


class Network(NamedTuple):
    """A label for every axis, and the size of each label. An axis that broadcasts has a label of its own."""

    inputs: tuple[Labels, ...]
    output: Labels
    sizes: Shape


class _BatchAxis(NamedTuple):
    """An axis under `...`, counted from the right."""

    position: int


def split_lists(arguments: Sequence[Any]) -> tuple[Terms, tuple[Any, ...]]:
    """The terms and operands of `einsum(a, [0, 1], b, [1, 2], [0, 2])`."""
    if len(arguments) < 2:
        raise ValueError("einsum: expected subscripts and then operands, or operands and lists in turn")
    inputs = tuple(_list_term(term, f"operand {number}") for number, term in enumerate(arguments[1::2]))
    output = _list_term(arguments[-1], "the output") if len(arguments) % 2 else None
    return Terms(inputs, output), tuple(arguments[: 2 * len(inputs) : 2])


def _list_term(entries: Any, owner: str) -> Term:
    try:
        term = tuple([entry if entry is ... else operator.index(entry) for entry in entries])
    except TypeError:
        raise TypeError(
            f"einsum: the subscripts of {owner} must be a list of integers and `...`, but are {entries!r}"
        ) from None
    for entry in term:
        if entry is not ... and entry < 0:
            raise ValueError(f"einsum: {owner} has the negative index {entry}")
    return term


def _split_text(text: str) -> Terms:
    inputs, arrow, output = "".join(text.split()).partition("->")
    terms = tuple(_text_term(term, f"operand {number}") for number, term in enumerate(inputs.split(",")))
    return Terms(terms, _text_term(output, "the output") if arrow else None)


def _text_term(text: str, owner: str) -> Term:
    tokens = re.findall(r"\.\.\.|.", text)
    for token in tokens:
        if token != "..." and token.isascii() and not token.isalpha():
            raise ValueError(
                f"einsum: the subscripts `{text}` of {owner} hold `{token}`, which is not a letter or `...`"
            )
    return tuple(... if token == "..." else token for token in tokens)


def read_network(subscripts: str | Terms, shapes: Sequence[Shape]) -> Network:
    inputs, output = _split_text(subscripts) if isinstance(subscripts, str) else subscripts
    if len(inputs) != len(shapes):
        raise ValueError(f"einsum: the subscripts are for {len(inputs)} operand(s), but {len(shapes)} came")
    indices = [_name_axes(term, shapes[number], number) for number, term in enumerate(inputs)]
    size_of = _index_sizes(indices, shapes)
    label_of = {index: label for label, index in enumerate(size_of)}
    sizes = list(size_of.values())

    def label(index: object, size: int) -> int:
        if size == size_of[index]:
            return label_of[index]
        sizes.append(size)
        return len(sizes) - 1

    labels = tuple(tuple(map(label, names, shape)) for names, shape in zip(indices, shapes, strict=True))
    return Network(labels, tuple(label_of[index] for index in _name_output(output, indices)), tuple(sizes))


def _name_axes(term: Term, shape: Shape, number: int) -> list[object]:
    spare = len(shape) - len(term) + term.count(...)
    if spare < 0 or (spare and ... not in term):
        raise ValueError(
            f"einsum: operand {number} has shape {shape}, but its subscripts `{_spelling(term)}` "
            f"name {len(shape) - spare} of its {len(shape)} axes"
        )
    return _expand(term, spare, f"operand {number}")


def _expand(term: Term, batch_rank: int, owner: str) -> list[object]:
    if ... not in term:
        return list(term)
    if term.count(...) > 1:
        raise ValueError(f"einsum: the subscripts `{_spelling(term)}` of {owner} have more than one `...`")
    start = term.index(...)
    return [*term[:start], *map(_BatchAxis, range(-batch_rank, 0)), *term[start + 1 :]]


def _index_sizes(indices: Sequence[Sequence[object]], shapes: Sequence[Shape]) -> dict[object, int]:
    sizes: dict[object, int] = {}
    sources: dict[object, int] = {}
    for number, (names, shape) in enumerate(zip(indices, shapes, strict=True)):
        for index, size in zip(names, shape, strict=True):
            if size != (first := shape[names.index(index)]):
                raise ValueError(
                    f"einsum: operand {number} repeats {_mention(index)} on axes of sizes {first} and {size}"
                )
            if sizes.get(index, 1) == 1:
                sizes[index], sources[index] = size, number
            elif size not in (1, sizes[index]):
                raise ValueError(
                    f"einsum: {_mention(index)} has size {sizes[index]} in operand {sources[index]}, "
                    f"but size {size} in operand {number}, whose shape is {shape}"
                )
    return sizes


def _name_output(term: Term | None, indices: Sequence[Sequence[object]]) -> list[object]:
    counts = Counter(index for names in indices for index in names)
    batch = [index for index in counts if isinstance(index, _BatchAxis)]
    if term is None:
        once = (index for index, count in counts.items() if count == 1 and isinstance(index, str | int))
        term = (..., *sorted(once))
    if batch and ... not in term:
        number = next(number for number, names in enumerate(indices) if batch[0] in names)
        raise ValueError(f"einsum: operand {number} has axes under `...`, so the output needs `...` too")
    output = _expand(term, len(batch), "the output")
    for index in output:
        if index not in counts:
            raise ValueError(f"einsum: the output has {_mention(index)}, which is in no operand")
    return output


def _mention(index: object) -> str:
    return f"axis {index.position} of `...`" if isinstance(index, _BatchAxis) else f"index `{index}`"


def _spelling(term: Term) -> str:
    words = ["..." if entry is ... else str(entry) for entry in term]
    return f"[{', '.join(words)}]" if any(isinstance(entry, int) for entry in term) else "".join(words)
