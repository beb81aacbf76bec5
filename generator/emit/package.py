"""Renders the files of a generated package."""

import hashlib
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import jinja2

from ..ir.logic import TRUE
from ..ir.program import Op, Program
from ..ir.view import View
from ..locations import RUNTIME, TEMPLATES
from .bindings import Method, class_name, method_for
from .description import Group, Version, describe_pass, describe_signature
from .formulas import python_value
from .kernels import print_schedule
from .latex import aligned
from .views import describe_view, describe_view_pass, view_method, view_passes

# Paths inside the package, with their text.
Files = dict[str, str]
_TARGETS = {"cpp": "cpu/pass.cpp.jinja", "cu": "cuda/pass.cu.jinja"}
_DEFAULT_ELEMENTS = {"real": "real", "int": "i64", "bool": "b8"}


@dataclass(frozen=True)
class EmittedPass:
    """Its kernels' files and its launcher's description: only text, so that another process can make it."""

    files: Files
    launcher: list[str]


@dataclass(frozen=True)
class CompiledOp:
    op: Op
    passes: list[tuple[Program, EmittedPass]]


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line).rstrip()


def _comment(text: str) -> str:
    """A backslash at the end of a line would pull the next line into the comment."""
    return "\n".join(f"//   {_printable(line.replace(chr(92), ' '))}".rstrip() for line in text.splitlines())


def _docstring(text: str) -> str:
    lines = [_printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in text.splitlines()]
    return '"""' + "\n".join(lines) + "\n" * (len(lines) > 1) + '"""'


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"comment": _comment, "docstring": _docstring}
    return environment


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


def _sources(versions: Sequence[Version]) -> dict[str, str]:
    op, program, _ = versions[0]
    variant = [f"Input<{_DEFAULT_ELEMENTS[array.kind]}>" for array in (*program.incoming, *program.inputs)]
    variant += ["Output<real>"] * len(program.results)
    variant += [
        "false" if each.kind == "bool" else "0" for each in op.attributes if each.kind in ("bool", "choice")
    ]
    texts = []
    for version, its_program, schedules in versions:
        when = f", for {python_value(version.applies)}" * (version.applies is not TRUE)
        printed = (print_schedule(version, its_program, schedule) for schedule in schedules)
        texts += [replace(text, label=text.label + when) for text in printed]
    return {
        suffix: _render(template, op=op, program=program, variant=", ".join(variant), schedules=texts)
        for suffix, template in _TARGETS.items()
    }


def emit_pass(versions: Sequence[Version]) -> EmittedPass:
    """One pass of all the versions of an op."""
    op, program, _ = versions[0]
    stem, sources = f"{op.name}.{program.name}", _sources(versions)
    digest = hashlib.sha256("".join(sources.values()).encode()).hexdigest()[:16]
    files = {f"{stem}.{suffix}": text for suffix, text in sources.items()}
    return EmittedPass(files, describe_pass(versions, stem, digest).lines(" " * 8))


def module_files(
    path: Sequence[str], doc: str, ops: Sequence[CompiledOp], views: Sequence[View] = ()
) -> Files:
    """The module of one spec, and its kernels. `path` is the module's dotted name in the package."""
    files: Files = {}
    classes = []
    prefixes = _prefixes([*(each.op.name for each in ops), *(view.name for view in views)])
    for compiled in ops:
        op, prefix = compiled.op, prefixes[compiled.op.name]
        launchers = {}
        for program, emitted in compiled.passes:
            files |= {"/".join(["_kernels", *path, name]): text for name, text in emitted.files.items()}
            launchers[program.name] = emitted.launcher
        methods = [method_for(op, program, prefix) for program, _ in compiled.passes]
        classes.append(_class(op, prefix, methods, describe_signature(op), launchers))
    for view in views:
        prefix, passes = prefixes[view.name], list(view_passes(view))
        methods = [view_method(view, each, prefix) for each in passes]
        launchers = {each[0]: describe_view_pass(each).lines(" " * 8) for each in passes}
        classes.append(_class(view, prefix, methods, describe_view(view), launchers))
    kernels = "/".join([*[".."] * (len(path) - 1), "_kernels", *path])
    files["/".join(path) + ".py"] = _render(
        "python/module.py.jinja", doc=doc, dots="." * len(path), kernels=kernels, ops=classes
    )
    return files


def _prefixes(names: Sequence[str]) -> dict[str, str]:
    """What begins the names of each op's classes."""
    prefixes: dict[str, str] = {}
    for name in names:
        prefix = class_name(name)
        while prefix in prefixes.values() or any(
            each.startswith(prefix + s) for each in names for s in ("Grad", "Out")
        ):
            prefix += "_"
        prefixes[name] = prefix
    return prefixes


def _class(
    op: Op | View, prefix: str, methods: list[Method], signature: Group, launchers: dict[str, list[str]]
) -> dict[str, object]:
    runtime, heading = ("_views", "View:") if isinstance(op, View) else ("_runtime", "Formula:")
    return {
        "name": op.name,
        "class_name": f"_{prefix}Op",
        "runtime": runtime,
        "doc": "\n\n".join(filter(None, [op.doc, heading, textwrap.indent(op.formula, "    ")])),
        "latex": "" if isinstance(op, View) else repr(f"$${aligned(op.formula)}$$"),
        "methods": methods,
        "tuples": {method.tuple_name: method.fields for method in methods if method.tuple_name},
        "signature": signature.lines(" " * 4),
        "launchers": launchers,
    }


def package_file(children: Sequence[str], exports: Mapping[str, str]) -> str:
    """An `__init__.py`. `exports` maps each op that it re-exports to the module that holds it."""
    return _render("python/package.py.jinja", children=children, exports=exports)


def support_files() -> Files:
    """The copy of the runtime, with the headers that kernels include."""

    def copies(folder: Path, pattern: str, destination: str) -> Files:
        paths = sorted(folder.glob(pattern))
        return {
            f"{destination}/{p.relative_to(folder).as_posix()}": p.read_text(encoding="utf-8") for p in paths
        }

    return (
        copies(RUNTIME, "*.py", "_runtime")
        | copies(TEMPLATES, "*/*.h", "_runtime/include")
        | {"py.typed": ""}
    )
