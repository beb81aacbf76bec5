"""An op that only rearranges elements. It has no program and no kernel."""

import ast
from dataclasses import dataclass
from typing import Literal

from ..errors import Location


@dataclass(frozen=True)
class Term:
    """A checked expression, and the names that it reads."""

    tree: ast.expr
    names: tuple[str, ...]


@dataclass(frozen=True)
class ViewAttribute:
    """It takes `one` value, `many` or either. With a `rank`, each is one of that many axes."""

    name: str
    kind: Literal["int", "bool"]
    one: bool
    many: bool
    rank: Term | None
    default: Term | None


@dataclass(frozen=True)
class View:
    """`parts` names the input or output that is a list, if one is. A statement's key is its target."""

    name: str
    doc: str
    formula: str
    location: Location
    order: int
    input: str
    output: str
    parts: str
    attributes: tuple[ViewAttribute, ...]
    requires: tuple[Term, ...]
    statements: dict[str, Term]
