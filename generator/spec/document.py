"""YAML as a tree of text that remembers where it came from. No scalar is given a type."""

from __future__ import annotations

import json
import keyword
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import yaml

from ..errors import FollowOnError, Location, Mistakes, SpecError, closest, suggestion

MOST_BYTES = 4_000_000
# Counted with aliases expanded.
MOST_VALUES = 1_000_000
DEEPEST_NESTING = 32
MISPLACED_MARK = "`@Diff` goes after the type, as in `x: float[N] @Diff`"
_TOO_MANY_VALUES = f"a spec may hold at most {MOST_VALUES:,} values, aliases included"
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_QUOTE_IT = (
    "inside YAML's {} or [], put quotes around text with brackets or commas, or use one line per entry"
)


@dataclass(frozen=True)
class Value:
    location: Location

    def error(self, message: str) -> SpecError:
        return SpecError(self.location, message)

    def text(self, what: str) -> Text:
        if isinstance(self, Text):
            return self
        raise self.error(f"{what} must be text; put it in quotes if it starts with a bracket or holds `: `")

    def items(self, what: str) -> list[tuple[Text, Value]]:
        if isinstance(self, Entries):
            return self.pairs
        if isinstance(self, Text) and not self.content:
            return []
        raise self.error(f"{what} must hold `name: value` entries, with a space after each colon")

    def fields(
        self, what: str, known: Collection[str], required: Collection[str], mistakes: Mistakes | None = None
    ) -> dict[str, Value]:
        """A misspelt key counts as the one that was meant, so that what it holds is not missed."""
        if mistakes is None:
            with Mistakes() as own:
                return self.fields(what, known, required, own)
        fields = {key.content: value for key, value in self.items(what) if key.content in known}
        is_whole = True
        for key, value in self.items(what):
            if key.content not in known:
                hint = suggestion(key.content, known) or f"; the keys are {', '.join(known)}"
                mistakes.note(key.error(f"unknown key `{key.content}` in {what}{hint}"))
                if (meant := closest(key.content, known)) and meant not in fields:
                    fields[meant] = value
                else:
                    is_whole &= not isinstance(value, Entries) and fields.keys() >= {*required}
        if not is_whole:
            raise FollowOnError
        if missing := [f"`{name}`" for name in required if name not in fields]:
            raise self.error(f"{what} needs the key{'s' * (len(missing) > 1)} {' and '.join(missing)}")
        return fields


@dataclass(frozen=True)
class Text(Value):
    """`lines` locates the start of each line of the content. YAML `joined` several lines into it."""

    content: str
    lines: tuple[Location, ...]
    joined: bool = False

    def locate(self, line: int, column: int) -> Location:
        start = self.lines[min(line, len(self.lines) - 1)]
        return Location(start.file, start.line, start.column + column, start.source_line)

    def part(self, start: int, end: int | None = None) -> Text:
        piece = self.content[start:end]
        location = self.locate(0, start + len(piece) - len(piece.lstrip()))
        return Text(location, piece.strip(), (location,))

    def name(self, what: str) -> str:
        name = unicodedata.normalize("NFKC", self.content)  # as Python does in formulas
        if not name.isidentifier():
            raise self.error(f"`{name}` cannot name {what}: use letters, digits and underscores")
        if keyword.iskeyword(name):
            raise self.error(f"`{name}` cannot name {what}: it is a Python keyword; try `{name}_`")
        return name


@dataclass(frozen=True)
class Items(Value):
    values: list[Value]


@dataclass(frozen=True)
class Entries(Value):
    pairs: list[tuple[Text, Value]]


class _Loader(yaml.BaseLoader):
    def fetch_more_tokens(self) -> None:
        """The scanner takes quadratic time in the depth, so it cannot be left to `convert`."""
        if max(self.flow_level, len(self.indents)) > 2 * DEEPEST_NESTING:
            raise RecursionError
        super().fetch_more_tokens()

    def check_plain(self) -> bool:
        """Reads on past a misplaced `@Diff`, which `convert` reports."""
        return bool(self.peek() == "@" or super().check_plain())


def read_document(source: bytes | str, file: str, mistakes: Mistakes | None = None) -> Value:
    if mistakes is None:
        with Mistakes() as own:
            return read_document(source, file, own)
    start = Location(file, 1, 1)
    if len(source) > MOST_BYTES:
        raise SpecError(start, f"a spec may hold at most {MOST_BYTES:,} bytes")
    text = plain_text(source, file)
    if len(text) > MOST_VALUES and _has_too_many_values(text):
        raise SpecError(start, _TOO_MANY_VALUES)
    reader = _Reader(file, text, mistakes)
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        raise reader.explain(error, in_flow=loader.flow_level > 0) from None
    except yaml.reader.ReaderError as error:
        message = f"YAML does not allow the character U+{ord(text[error.position]):04X}; remove it"
        raise SpecError(_end_of(text[: error.position], file), message) from None
    except (ValueError, OverflowError):  # PyYAML converts an escape or a version without checking it
        raise SpecError(reader.locate(loader.get_mark()), "invalid YAML: this number is too large") from None
    except RecursionError:
        raise SpecError(
            reader.locate(loader.get_mark()), f"YAML may nest at most {DEEPEST_NESTING} levels deep"
        ) from None
    if root is None:
        raise SpecError(start, "the spec is empty; it needs the key `ops`")
    reader.measure(root)
    return reader.convert(root, depth=0, in_flow=False)


def _has_too_many_values(text: str) -> bool:
    """LibYAML counts in a second what the loader, whose messages are better, would take a minute to read."""
    count = depth = 0
    with suppress(yaml.YAMLError, ValueError):
        for event in yaml.parse(text, yaml.CBaseLoader):
            count += isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if count > MOST_VALUES or depth > DEEPEST_NESTING:
                break
    return count > MOST_VALUES


def plain_text(source: bytes | str, file: str) -> str:
    text = source.removeprefix("\ufeff") if isinstance(source, str) else _decode(source, file)
    return text.replace("\xa0", " ")  # web pages indent with no-break spaces


def _decode(source: bytes, file: str) -> str:
    try:
        return source.decode(json.detect_encoding(source))  # YAML's rule is JSON's
    except UnicodeDecodeError as error:
        location = _end_of(error.object[: error.start].decode(error.encoding, "replace"), file)
        raise SpecError(location, "cannot read this character; save the spec as UTF-8") from None


def _end_of(text: str, file: str) -> Location:
    lines = _LINE_BREAK.split(text)
    return Location(file, len(lines), len(lines[-1]) + 1, lines[-1])


class _Reader:
    def __init__(self, file: str, text: str, mistakes: Mistakes) -> None:
        self.file, self.mistakes = file, mistakes
        self.lines = _LINE_BREAK.split(text)
        self.sizes: dict[yaml.Node, tuple[int, int]] = {}

    def locate(self, mark: yaml.Mark | None) -> Location:
        if mark is None:
            return Location(self.file, 1, 1)
        return Location(self.file, mark.line + 1, mark.column + 1, self.line(mark.line))

    def explain(self, error: yaml.MarkedYAMLError, *, in_flow: bool) -> SpecError:
        location, problem, context = self.locate(error.problem_mark), error.problem or "", error.context or ""
        before = location.source_line[: location.column - 1]
        if "'\\t'" in problem or re.match(r" *\t", location.source_line):
            message = "YAML does not allow a tab here; use spaces"
        elif location.source_line.startswith("```"):
            message = "this line belongs to Markdown, not to the spec; remove it"
        elif "flow" in context or (in_flow and "next token" in context):
            message = f"{problem}; {_QUOTE_IT}"
        elif "mapping values" in problem:
            message = (
                "unexpected `: `; check the indent, and start text with a colon or several lines with `|`"
            )
        elif "simple key" in context:
            location = self.locate(error.context_mark)
            message = "expected `name: value`; check the indent, and put a space after the colon"
        elif "quoted scalar" in context and "escape" not in problem:
            location, message = self.locate(error.context_mark), "this quote is never closed"
        elif "block end" in problem and not before.strip():
            message = "this line's indent matches none of the lines above it"
        elif "block end" in problem:
            message = "unexpected text; put the whole value in quotes if it starts with a bracket or a quote"
        else:
            message = f"invalid YAML: {', '.join(filter(None, [context, problem]))}"
        return SpecError(location, message)

    def line(self, number: int) -> str:
        return self.lines[number] if number < len(self.lines) else ""

    def check_depth(self, node: yaml.Node, depth: int) -> None:
        if depth > DEEPEST_NESTING:
            raise SpecError(
                self.locate(node.start_mark), f"YAML may nest at most {DEEPEST_NESTING} levels deep"
            )

    def measure(self, node: yaml.Node, depth: int = 0) -> tuple[int, int]:
        """Its values and characters with aliases expanded, found without expanding them."""
        self.check_depth(node, depth)
        if isinstance(node, yaml.ScalarNode):
            return 1, len(node.value)
        if node not in self.sizes:
            children = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            sizes = [(1, 0), *(self.measure(child, depth + 1) for child in children)]
            values, characters = self.sizes[node] = sum(n for n, _ in sizes), sum(n for _, n in sizes)
            if values > MOST_VALUES:
                raise SpecError(self.locate(node.start_mark), _TOO_MANY_VALUES)
            if characters > MOST_BYTES:
                message = f"a spec may hold at most {MOST_BYTES:,} bytes, aliases included"
                raise SpecError(self.locate(node.start_mark), message)
        return self.sizes[node]

    def convert(self, node: yaml.Node, depth: int, in_flow: bool) -> Value:
        location = self.locate(node.start_mark)
        self.check_depth(node, depth)
        if isinstance(node, yaml.ScalarNode):
            if in_flow and not node.style and node.value.count("(") != node.value.count(")"):
                raise SpecError(location, f"a comma cut this text short; {_QUOTE_IT}")
            if not node.style and node.value.startswith("@"):
                is_mark = node.value.lower().startswith("@diff")
                message = MISPLACED_MARK if is_mark else "put quotes around text that starts with `@`"
                self.mistakes.note(SpecError(location, message))
            return self.scalar(node, location)
        assert isinstance(node, yaml.CollectionNode)
        in_flow = bool(node.flow_style)
        if isinstance(node, yaml.SequenceNode):
            return Items(location, [self.convert(item, depth + 1, in_flow) for item in node.value])
        pairs: dict[str, tuple[Text, Value]] = {}
        for key_node, value_node in node.value:
            key = self.convert(key_node, depth + 1, in_flow).text("a key")
            if key.content in pairs:
                line = pairs[key.content][0].location.line
                self.mistakes.note(key.error(f"`{key.content}` is repeated; it is on line {line}"))
            pairs.setdefault(key.content, (key, self.convert(value_node, depth + 1, in_flow)))
        merged = pairs.pop("<<")[1].items("`<<`") if "<<" in pairs else []
        return Entries(
            location, list(({key.content: (key, value) for key, value in merged} | pairs).values())
        )

    def scalar(self, node: yaml.ScalarNode, location: Location) -> Text:
        first, last = node.start_mark.line, node.end_mark.line
        if node.style not in ("|", ">"):
            start = Location(self.file, first + 1, location.column + bool(node.style), location.source_line)
            # `yaml.dump` quotes text of several lines, and keeps its line breaks.
            keeps_lines = bool(node.style) and "\n" in node.value
            return Text(location, node.value, (start,), joined=last > first and not keeps_lines)
        lines = []
        for number, content in enumerate(node.value.split("\n"), first + 1):
            raw = self.line(number)
            lines.append(Location(self.file, number + 1, max(raw.find(content), 0) + 1, raw))
        written = sum(bool(self.line(number).strip()) for number in range(first + 1, last + 1))
        written -= last < len(self.lines) and node.end_mark.column == 0 and bool(self.line(last).strip())
        return Text(location, node.value, tuple(lines), joined=node.style == ">" and written > 1)
