"""`adjgen build`, and the ways to get a module without it."""

import importlib
import os
import re
import sys
from pathlib import Path

import adjgen
import numpy as np
import pytest
from adjgen.locations import LIBRARY
from projects import build, contents, python, spec, write

pytestmark = pytest.mark.usefixtures("project")


def test_layout():
    write({"specs/.backup/old.yaml": "broken", "specs/notes.txt": "not a spec"})
    result = build()
    assert (result.exit_code, result.stdout) == (0, "Built nested.inner, plain in generated\n")
    files = {name for name, text in contents().items() if text is not False and not name.endswith(".pyc")}
    assert {name for name in files if "_runtime" not in name} == {
        ".adjgen-manifest.json",
        ".adjgen-sources.json",
        "py.typed",
        "__init__.py",
        "plain.py",
        "_kernels/plain/double.forward.cpp",
        "_kernels/plain/double.forward.cu",
        "nested/__init__.py",
        "nested/inner.py",
        "_kernels/nested/inner/triple.forward.cpp",
        "_kernels/nested/inner/triple.forward.cu",
    }


def test_the_package_runs_inside_a_library_without_adjgen():
    assert build("specs", "-o", "library/kernels").exit_code == 0
    code = """if True:
        import sys
        sys.modules.update(adjgen=None, sympy=None, yaml=None, jinja2=None)
        from library.kernels import nested, plain
        print(plain.double([1.0, 2.0]), nested.triple is nested.inner.triple)
    """
    assert python(code) == "[2. 4.] True"
    assert not Path("generated").exists()


@pytest.mark.parametrize("earlier", ["pass", "import generated.nested.first"])
def test_a_folder_exports_an_op_that_has_the_name_of_its_file(earlier):
    write({"specs/nested/first.yaml": spec("first")})
    build()
    assert python(f"{earlier}; from generated.nested import first; print(first)") == "<op first(x) -> y>"


def test_the_interpreter_exits_in_silence():
    build(str(LIBRARY / "norms.yaml"), str(LIBRARY / "activations.yaml"))
    assert python("from generated import norms, activations; print('done')") == "done"


def test_single_files_become_top_level_modules():
    assert build("specs/nested/inner.yml", "specs/plain.yaml").stdout == "Built inner, plain in generated\n"


def test_a_rebuild_touches_only_what_changed():
    build()
    for path in Path("generated").rglob("*"):
        os.utime(path, (0, 0))
    write({"specs/plain.yaml": spec("double", "x + x * x")})
    build()
    touched = {path.name for path in Path("generated").rglob("*") if path.is_file() and path.stat().st_mtime}
    assert {name.partition(".")[0] for name in touched} == {"", "plain", "double"}


def test_a_removed_spec_disappears():
    build()
    python("import generated.nested")
    Path("specs/nested/inner.yml").unlink()
    assert build().exit_code == 0
    assert [name for name in contents() if "nested" in name] == []


def test_other_files_survive():
    build()
    mine = {
        "generated/README.md": "mine",
        "generated/nested/extra.py": "mine",
        "generated/_kernels/a.cu": "mine",
    }
    write(mine)
    Path("specs/nested/inner.yml").unlink()
    assert build().exit_code == 0
    assert {name: Path(name).read_text() for name in mine} == mine


def test_a_file_that_adjgen_did_not_write_is_not_overwritten():
    write({"generated/plain.py": "mine"})
    result = build()
    assert result.exit_code == 1
    assert "plain.py was not written by adjgen" in result.output
    assert contents() == {"plain.py": b"mine"}


FAILURES = {
    "a mistake": ({"specs/wrong.yaml": spec("f", "z")}, "wrong.yaml:5:18: unknown name `z`"),
    "an edit": ({"generated/plain.py": "edited"}, "plain.py was edited by hand"),
    "a file in a folder's way": (
        {"specs/zone/a.yaml": spec("f"), "generated/zone": "mine"},
        "cannot write generated/zone",
    ),
    "a name too long for a file": ({"specs/zone.yaml": spec("f" * 300)}, "cannot write"),
    "a damaged manifest": ({"generated/.adjgen-manifest.json": '{"plain.py": 1}'}, "is damaged"),
    "no module name": ({"specs/my-ops.yaml": spec("f")}, "`my-ops` cannot name a Python module"),
    "two suffixes": ({"specs/plain.yml": spec("f")}, "both need the module name `plain`"),
    "a file and a folder": ({"specs/nested.yaml": spec("f")}, "both need the module name `nested`"),
    "one op twice in a folder": ({"specs/nested/twin.yaml": spec("triple")}, "also has an op `triple`"),
    "an op and another file": (
        {"specs/nested/first.yaml": spec("inner")},
        "first.yaml:5:14: the op `inner` would hide",
    ),
    "an op and a folder": (
        {"specs/nested/first.yaml": spec("deep"), "specs/nested/deep/last.yaml": spec("f")},
        "first.yaml:5:14: the op `deep` would hide",
    ),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_build_leaves_the_last_package(failure):
    files, cause = FAILURES[failure]
    build()
    write({"specs/plain.yaml": spec("double", "x * x"), **files})
    before = contents()
    result = build()
    assert result.exit_code == 1
    assert cause in result.output
    assert contents() == before


def test_the_mistakes_of_all_files_come_together():
    write({"specs/first.yaml": spec("f", "z"), "specs/second.yaml": spec("f", "w")})
    assert re.findall(r"unknown name `(.)`", build().output) == ["z", "w"]


def test_a_manifest_cannot_reach_outside_its_folder():
    build()
    manifest = Path("generated/.adjgen-manifest.json")
    Path("generated/plain.py").rename("moved.py")
    manifest.write_text(manifest.read_text().replace('"plain.py"', '"../moved.py"'))
    assert build().exit_code == 0
    assert Path("moved.py").exists()


@pytest.mark.parametrize(
    ("path", "cause"), [("missing", "does not exist"), ("empty", "no .yaml or .yml file")]
)
def test_nothing_to_build(path, cause):
    Path("empty").mkdir()
    result = build(path)
    assert result.exit_code != 0
    assert cause in result.output
    assert not Path("generated").exists()


def test_load_follows_the_text():
    first = adjgen.load("specs/plain.yaml")
    assert adjgen.load(Path("specs/plain.yaml")) is first
    write({"specs/plain.yaml": spec("renamed")})
    assert adjgen.load("specs/plain.yaml").__all__ == ["renamed"]
    assert first.double(np.ones(1)) == 2


def test_load_of_a_folder():
    package = adjgen.load("specs")
    assert package.double is package.plain.double
    assert package.nested.triple is package.nested.inner.triple


def test_load_of_a_missing_file():
    with pytest.raises(adjgen.BuildError, match=r"missing\.yaml: No such file"):
        adjgen.load("missing.yaml")


def test_loads():
    assert adjgen.loads(spec("double")).double(np.ones(1)) == 2


def test_a_cached_spec_loads_without_sympy():
    adjgen.load("specs/plain.yaml")
    code = "import sys, adjgen; print(adjgen.load('specs/plain.yaml').double, 'sympy' in sys.modules)"
    assert python(code) == "<op double(x) -> y> False"


def test_load_with_a_cache_that_cannot_be_written(monkeypatch):
    # Permissions would not stop root, but nobody can make a folder inside a file.
    monkeypatch.setenv("ADJGEN_CACHE_DIR", "specs/plain.yaml/cache")
    assert adjgen.loads(spec("uncached")).uncached(np.ones(1)) == 2


def test_a_large_spec_is_built_by_another_process(monkeypatch):
    monkeypatch.setenv("ADJGEN_JOBS", "2")
    monkeypatch.setenv("ADJGEN_CACHE_DIR", "cache")
    write({"specs/long.yaml": spec("f") + "# a comment\n" * 200})
    code = "import sys, adjgen; print(adjgen.load('specs').f, 'sympy' in sys.modules)"
    assert python(code) == "<op f(x) -> y> False"

    write({"specs/wrong.yaml": spec("g", "z")})
    with pytest.raises(adjgen.SpecError, match="unknown name `z`"):
        adjgen.load("specs")


def test_the_library_imports_either_way():
    import adjgen.ops.activations
    from adjgen.ops import activations
    from adjgen.ops.activations import mish

    assert activations is adjgen.ops.activations is sys.modules["adjgen.ops.activations"]
    assert mish is activations.mish


def test_the_library_lists_what_it_has():
    assert "dimenet" in dir(adjgen.ops)
    with pytest.raises(AttributeError, match=r"has no `missing`; it has .*dimenet"):
        _ = adjgen.ops.missing
    with pytest.raises(ModuleNotFoundError, match=r"adjgen\.ops\.missing"):
        importlib.import_module("adjgen.ops.missing")
