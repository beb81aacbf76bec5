"""The pipeline: read, differentiate, schedule, emit."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from .autodiff import derive_passes
from .emit.package import CompiledOp, Files, emit_pass, module_files, package_file, support_files
from .errors import SpecError, UnsupportedError
from .ir.program import Module, Op
from .ir.view import View
from .schedule import schedule_pass
from .sources import ModulePath, Spec
from .spec import read_module

# Enough for the deepest expression that a spec may hold.
_RECURSION_LIMIT = 30_000


def compile_op(op: Op) -> CompiledOp:
    try:
        passes = [(each, emit_pass(op, each, list(schedule_pass(op, each)))) for each in derive_passes(op)]
        return CompiledOp(op, passes)
    except UnsupportedError as error:
        raise SpecError(op.location, str(error)) from None


def generate(specs: Mapping[ModulePath, Spec]) -> Files:
    """The text of every file of the package. Nothing is written."""
    files = support_files()
    with _deep_recursion():
        modules = {path: read_module(spec.source, spec.file) for path, spec in specs.items()}
        for path, module in modules.items():
            try:
                files |= module_files(path, module.doc, [compile_op(op) for op in module.ops], module.views)
            except UnsupportedError as error:
                raise SpecError(module.ops[0].location, str(error)) from None
    for folder in dict.fromkeys(path[:length] for path in modules for length in range(len(path))):
        children = dict.fromkeys(path[len(folder)] for path in modules if path[: len(folder)] == folder)
        exports = _exports(folder, children, modules) if folder else {}
        files["/".join([*folder, "__init__.py"])] = package_file(list(children), exports)
    return files


def _exports(
    folder: ModulePath, children: Collection[str], modules: Mapping[ModulePath, Module]
) -> dict[str, str]:
    """Maps each op to its file. An op may hide that file's module, but no other."""
    exports: dict[str, str] = {}
    for path, module in modules.items():
        members: list[Op | View] = [*module.ops, *module.views]
        for op in members if path[:-1] == folder else ():
            if exports.setdefault(op.name, path[-1]) != path[-1]:
                message = (
                    f"`{exports[op.name]}` in this folder also has an op `{op.name}`; a folder exports both"
                )
                raise SpecError(op.location, message)
            if op.name in children and op.name != path[-1]:
                message = f"the op `{op.name}` would hide its folder's module of that name; rename one"
                raise SpecError(op.location, message)
    return exports


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
