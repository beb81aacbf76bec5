"""The pipeline: read, differentiate, schedule, emit."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from .autodiff import derive_passes
from .emit.package import CompiledOp, EmittedPass, Files, emit_pass, module_files, package_file, support_files
from .errors import Location, Mistakes, SpecError, UnsupportedError
from .ir.program import Module, Op, Program
from .ir.view import View
from .jobs import Progress
from .schedule import schedule_pass
from .sources import ModulePath, Spec
from .spec import read_module
from .workers import results_in_order

# Enough for the deepest expression that a spec may hold.
_RECURSION_LIMIT = 30_000


def generate(specs: Mapping[ModulePath, Spec], jobs: int = 1) -> Files:
    """The text of every file of the package. Nothing is written."""
    modules = read_modules(specs)
    files = shared_files(specs, {path: list(op_locations(module)) for path, module in modules.items()})
    for own in compile_modules(modules, jobs).values():
        files |= own
    return files


def read_modules(specs: Mapping[ModulePath, Spec]) -> dict[ModulePath, Module]:
    modules = {}
    with deep_recursion(), Mistakes() as mistakes:
        for path, spec in specs.items():
            with mistakes.apart():
                modules[path] = read_module(spec.source, spec.file)
    return modules


def compile_modules(
    modules: Mapping[ModulePath, Module], jobs: int, progress: Progress = lambda *_: None
) -> dict[ModulePath, Files]:
    """Each module's own files. Nearly all the time goes to the passes, so they are what workers share."""
    with deep_recursion():
        passes = [(path, op, each) for path in modules for op in modules[path].ops for each in _derive(op)]
        emitted = results_in_order([partial(_compile_pass, op, each) for _, op, each in passes], jobs)
        compiled: dict[ModulePath, dict[str, CompiledOp]] = {path: {} for path in modules}
        for done, ((path, op, programs), text) in enumerate(zip(passes, emitted, strict=True), 1):
            compiled[path].setdefault(op.name, CompiledOp(op, [])).passes.append((programs[0], text))
            progress(done, len(passes), ".".join([*path, op.name]))
        return {path: _files_of(path, modules[path], list(ops.values())) for path, ops in compiled.items()}


def shared_files(specs: Mapping[ModulePath, Spec], ops: Mapping[ModulePath, Collection[str]]) -> Files:
    """The files that belong to no one module. `ops` has the names of each module's ops."""
    files = support_files()
    for folder in dict.fromkeys(path[:length] for path in specs for length in range(len(path))):
        children = dict.fromkeys(path[len(folder)] for path in specs if path[: len(folder)] == folder)
        members = {path: ops[path] for path in specs if folder and path[:-1] == folder}
        exports = _exports(specs, members, children)
        files["/".join([*folder, "__init__.py"])] = package_file(list(children), exports)
    return files


def op_locations(module: Module) -> dict[str, Location]:
    members: list[Op | View] = [*module.ops, *module.views]
    return {member.name: member.location for member in members}


def _derive(op: Op) -> list[tuple[Program, ...]]:
    """For each pass, the program of each version of the op."""
    with refusals_at(op.location):
        return list(zip(*map(derive_passes, op.versions), strict=True))


def _compile_pass(op: Op, programs: Sequence[Program]) -> EmittedPass:
    with refusals_at(op.location):
        pairs = zip(op.versions, programs, strict=True)
        return emit_pass([(*pair, list(schedule_pass(*pair))) for pair in pairs])


def _files_of(path: ModulePath, module: Module, ops: list[CompiledOp]) -> Files:
    with refusals_at(next(iter(op_locations(module).values()))):
        return module_files(path, module.doc, ops, module.views)


def _exports(
    specs: Mapping[ModulePath, Spec], members: Mapping[ModulePath, Collection[str]], children: Collection[str]
) -> dict[str, str]:
    """Maps each op of a folder to its file. An op may hide that file's module, but no other."""
    exports: dict[str, str] = {}
    for path, name in ((path, name) for path, names in members.items() for name in names):
        if exports.setdefault(name, path[-1]) != path[-1]:
            message = f"`{exports[name]}` in this folder also has an op `{name}`; a folder exports both"
        elif name in children and name != path[-1]:
            message = f"the op `{name}` would hide its folder's module of that name; rename one"
        else:
            continue
        # An unchanged spec has not been read.
        raise SpecError(op_locations(read_modules({path: specs[path]})[path])[name], message)
    return exports


@contextmanager
def refusals_at(location: Location) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise SpecError(location, str(error)) from None


@contextmanager
def deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
