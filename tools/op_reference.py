"""Writes docs/ops.md from the specs that ship with adjgen: python tools/op_reference.py."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from adjgen.spec.document import Entries, Items, Value, read_document

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "ops.md"
INTRODUCTION = """\
# The op library

These ops ship with adjgen, and each has every pass of [the generated API](api.md). Below, each is declared in
[the spec language](language.md). `python tools/op_reference.py` writes this page from [`specs/`](../specs).

```python
from adjgen.ops import tensor

y = tensor.conv2d(x, weight, padding=1)
d_x, d_weight, _ = tensor.conv2d.bwd(d_y, x, weight, padding=1)
```
"""
SECTIONS = ("inputs", "attrs", "sizes", "requires", "outputs")


def entries(value: Value | None) -> dict[str, Value]:
    return {key.content: entry for key, entry in value.items("a section")} if value else {}


def written(value: Value) -> str:
    if isinstance(value, Items):
        return f"[{', '.join(map(written, value.values))}]"
    return value.text("a value").content.strip()


def declarations(owner: dict[str, Value], sections: tuple[str, ...]) -> Iterator[str]:
    """A line per entry, with the name of its section beside the first."""
    for section in sections:
        match value := owner.get(section):
            case Entries():
                lines = [f"{name}: {written(entry)}" for name, entry in entries(value).items()]
            case Items(values=values):
                lines = list(map(written, values))
            case _:
                lines = [written(value)] if value else []
        if lines:
            yield section.ljust(11) + indent("\n".join(lines), " " * 11).lstrip()


def signature(op: dict[str, Value]) -> str:
    def default(value: Value) -> str:
        return written(value).partition(" = ")[2]

    inputs = [name + "=None" * bool(default(value)) for name, value in entries(op["inputs"]).items()]
    attrs = [f"{name}={default(value)}".rstrip("=") for name, value in entries(op.get("attrs")).items()]
    return f"({', '.join(inputs + attrs)}) -> {', '.join(entries(op['outputs']))}"


def file_blocks(module: str, spec: dict[str, Value]) -> Iterator[str]:
    yield from [written(spec["doc"])] if "doc" in spec else []
    if shared := "\n".join(declarations(spec, ("constants", "functions"))):
        yield f"```\n{shared}\n```"
    for name, value in entries(spec["ops"]).items():
        op = entries(value)
        yield f"### {module}.{name}"
        yield f"`{name}{signature(op)}`"
        yield from [written(op["doc"])] if "doc" in op else []
        declared = "\n".join(declarations(op, SECTIONS))
        yield f"```\n{declared}\n\n{written(op.get('formula') or op['view'])}\n```"


def page() -> str:
    index, blocks = ["| Module | Ops |", "|---|---|"], []
    for path in sorted((ROOT / "specs").rglob("*.yaml")):
        module = Path(path.relative_to(ROOT / "specs").parts[0]).stem
        spec = entries(read_document(path.read_bytes(), str(path)))
        links = [f"[{name}](#{module}{name})" for name in entries(spec["ops"])]
        family = f": {path.stem}" * (module != path.stem)
        index.append(f"| `{module}`{family} | {', '.join(links)} |")
        blocks += [f"## {module}{family}", *file_blocks(module, spec)]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(index), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
