"""Specs as editors and scripts save them, and text that must not leak out of where it is quoted."""

import codecs
import inspect
import re
from pathlib import Path

import adjgen
import numpy as np
import pytest
import yaml
from adjgen.build import generate
from adjgen.sources import Spec
from adjgen.spec import read_module

SPEC = """\
doc: Größen.
ops:
  größe:
    doc: Scales by θ.
    inputs:
      x: float[N] @Diff
      θ: float[] = 2
    outputs:
      y: float[N]
    order: 0
    formula: |
      scaled[i] = θ * x[i]
      y[i] = scaled[i] + 0.1
"""

SAVED = {
    "crlf": SPEC.replace("\n", "\r\n").encode(),
    "cr": SPEC.replace("\n", "\r").encode(),
    "utf-8 with a mark": SPEC.encode("utf-8-sig"),
    "text with a mark": "\ufeff" + SPEC,
    "utf-16 little-endian": codecs.BOM_UTF16_LE + SPEC.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + SPEC.encode("utf-16-be"),
    "trailing spaces": SPEC.replace("\n", "  \n").encode(),
    "no final line break": SPEC.rstrip().encode(),
    "document markers": f"%YAML 1.1\n---\n{SPEC}...\n".encode(),
    "comments": re.sub(r"(@Diff|0\.1|order: 0)", r"\1  # ^: [note", SPEC).encode(),
    "no-break spaces": SPEC.replace(" ", "\xa0").encode(),
    "decomposed accents": SPEC.replace("größe", "gro\u0308ße").encode(),
    "lower-case mark": SPEC.replace("@Diff", "@diff").encode(),
    "indented whole": "".join(f"    {line}\n" for line in SPEC.splitlines()),
    "yaml.dump": yaml.dump(yaml.load(SPEC, yaml.BaseLoader), sort_keys=False),
    "yaml.dump, quoted": yaml.dump(yaml.load(SPEC, yaml.BaseLoader), sort_keys=False, allow_unicode=True),
}


def meaning(source):
    module = read_module(source, "spec.yaml")
    return module.doc, [(op.name, op.doc, op.differentiable, op.forward.results) for op in module.ops]


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_means_the_same(form):
    assert meaning(SAVED[form]) == meaning(SPEC)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_a_mistake_keeps_its_place(encoding, line_break):
    source = SPEC.replace("θ * x", "θ * z").replace("\n", line_break).encode(encoding)
    with pytest.raises(adjgen.SpecError, match=r"^spec.yaml:12:23: unknown name `z`.*\n +scaled\[i\] = θ"):
        meaning(source)


def test_another_encoding_is_refused_at_its_first_accent():
    with pytest.raises(adjgen.SpecError, match=r"^spec.yaml:1:8: .*save the spec as UTF-8"):
        meaning(SPEC.replace("θ", "t").encode("cp1252"))


def test_ops_share_declarations_through_anchors():
    shared = SPEC.replace("größe:", "größe: &base") + "  other:\n    <<: *base\n    doc: Another.\n"
    first, second = meaning(shared)[1]
    assert second == ("other", "Another.", *first[2:])


@pytest.mark.parametrize("name", ["größen.yml", "UPPER.YAML", "my ops (2).yaml"])
def test_any_path_loads(tmp_path, name):
    path = tmp_path / "a folder's name" / name
    path.parent.mkdir()
    path.write_text(SPEC, encoding="utf-8")
    assert adjgen.load(str(path)).größe(np.array([1.0, 2.0])).tolist() == [2.1, 4.1]


AWKWARD = [
    '"""; raise SystemExit; """',
    "*/ #error /*",
    "{{ 1 / 0 }} {% if %}",
    "\\N{",
    "??/",
    "ends in \\",
    '"',
]


def test_docs_and_comments_stay_text():
    op = {
        "doc": "\n".join(AWKWARD),
        "inputs": {"x": "float"},
        "attrs": {"scale": 'float = 2 # """\\'},
        "requires": ['scale > 0 # \'""")\\'],
        "outputs": {"y": "float"},
        "order": 0,
        "formula": "".join(f"# {text}\n" for text in AWKWARD) + "y = scale * x # \f#error \\\n# ??/",
    }
    module = adjgen.loads(yaml.dump({"doc": AWKWARD[0] + "\0\ud800\\", "ops": {"f": op}}))
    assert module.__doc__ == AWKWARD[0] + "  \\"
    assert inspect.getdoc(module.f).splitlines()[: len(AWKWARD)] == AWKWARD
    assert module.f(np.ones(1)) == 2
    sources = list(Path(module.__file__).parent.glob("_kernels/spec/*"))
    quoting = [line for path in sources for line in path.read_text("utf-8").splitlines() if "#error" in line]
    assert len(sources) == 2 and quoting and all(line.startswith("//") for line in quoting)


@pytest.mark.parametrize("name", ['a"; import os; "', "a*/", "../a", "a\nb", "a\u202eb", "1a", ""])
@pytest.mark.parametrize("place", ["größe:", "θ:"])
def test_a_name_that_is_no_identifier_is_refused(name, place):
    quoted = yaml.dump(name, default_style='"').strip()
    with pytest.raises(adjgen.SpecError, match="cannot name") as caught:
        meaning(SPEC.replace(place, f"{quoted}:"))
    assert caught.value.message.isprintable()


def test_a_choice_cannot_hold_quotes():
    with pytest.raises(adjgen.SpecError, match="an attr's type is"):
        meaning(SPEC.replace("    order:", "    attrs:\n      mode: a | b'), print('c\n    order:"))


def test_names_that_the_generated_python_also_uses():
    names = ["self", "int", "float", "tuple", "annotations", "count", "index", "mro", "bwd", "print"]
    ops = {
        name: {
            "inputs": {name: "float @Diff"},
            "attrs": {names[number - 1]: "float = 1"},
            "outputs": {names[number - 2]: "float", "y": "float"},
            "order": 1,
            "formula": f"y = {name}\n{names[number - 2]} = y * {names[number - 1]}",
        }
        for number, name in enumerate(names)
    }
    module = adjgen.loads(yaml.dump({"ops": ops}))
    for number, name in enumerate(names):
        parameters = inspect.signature(getattr(module, name)).parameters
        assert list(parameters) == [name, names[number - 1], "out"]
    assert module.self(np.ones(1), print=3.0).bwd == 3


def test_generated_files_do_not_depend_on_how_the_spec_was_saved():
    plain, other = (generate({("m",): Spec(*each)}) for each in [(SPEC, "a"), (SAVED["crlf"], "b/c")])
    assert plain == other
