"""Finds the op that a command names."""

import unicodedata
from pathlib import Path

from ..build import read_modules
from ..errors import BuildError, Mistakes, suggestion
from ..ir.program import Op
from ..ir.view import View
from ..sources import ModulePath, Spec, find_specs
from ..spec.files import File, Library


def find_op(root: Path, name: str) -> tuple[Spec, Op | View]:
    """`name` may begin with as much of its module's as it needs to be the only one."""
    specs = find_specs([root])
    wanted = _parts(name)
    known = [(*path, each) for path, spec in specs.items() for each in _op_names(spec)]
    found = [wanted] if wanted in known else [each for each in known if is_called(each, name)]
    if not found:
        raise BuildError(f"{root} has no op `{name}`{suggestion(wanted[-1], (each[-1] for each in known))}")
    if len(found) > 1:
        raise BuildError(f"`{name}` could be {' or '.join(map('.'.join, found))}; name one")
    path = found[0][:-1]
    module = read_modules({path: specs[path]})[path]
    members: list[Op | View] = [*module.ops, *module.views]
    return specs[path], next(each for each in members if each.name == wanted[-1])


def _op_names(spec: Spec) -> list[str]:
    with Mistakes() as mistakes:
        names = list(File(spec.source, spec.file, Library(mistakes)).ops)
    return names


def is_called(op: ModulePath, name: str) -> bool:
    """A folder exports the ops of its files, so the file may be left out."""
    wanted = _parts(name)
    return any(path[-len(wanted) :] == wanted for path in (op, (*op[:-2], op[-1])))


def _parts(name: str) -> ModulePath:
    return tuple(unicodedata.normalize("NFKC", name).split("."))
