"""Seeded mistakes of the kinds that editing makes, in the specs of the library and of the tests."""

import functools
import random
import re
from pathlib import Path

import yaml
from adjgen.locations import LIBRARY

TOKEN = re.compile(r"\w+(?:\.\w+)?|\*\*|//|[<>=!+]=|[^\w\s]")
WORDS = """
0 1 -1 2 17 1.5 1e400 1j 9223372036854775808 True None ... 'a' b'a' f'{x}' () [] {} [1,2] (1,2) [[1],[2,3]]
pi inf _ θ x.ndim x.shape x.axes *N N? sum range max where int jn float list axis bool tensor.softmax
linalg.det tensor.permute lambda not in is if else for and or async await yield := + - * / // % ** ^ @ ~ & |
<< >> < == = += -= . , : ; ? # \\ ( ) [ ] " @Diff
""".split()  # noqa: SIM905
FORMS = """
{}[0] {}[{}] {}[{}:{}] {}({}) {}() {}({},{}) {}({}={}) {}(*{}) {}(**{}) {}.{} ({},{}) [{},{}] -{} {}+1 {}-1
{}//{} {}%{} {}**{} {}<{} ({}~if~{}~else~{}) sum({}~for~{}~in~{}) max({}~for~k~in~range({},{})) {}~or~1
{}~in~({},{}) {}~in~{} [{}~for~{}~in~{}] int({}) jn({},{})
""".split()  # noqa: SIM905
# What may stand for what, so that many mutants get past the first checks. By default, any other match.
ALIKE = [
    (r"\b[a-z]\b", ""),
    (r"\b[A-Z]+\b", ""),
    (r"\b\w+\[[^][]*\]", ""),
    (r"\b\d+\b", "0 1 2 3 -1 17 65 5000 0.5 inf True 2**62 2**70 (1<0)"),
    (r"(?<= )[-+*/%<>]+=?(?= )", "+ - * / // % ** ^ < >= == and or & << +="),
    (r"\b\w+(?=\()", "sum mean prod max min norm logsumexp int floor abs sign sinc factorial len tensor.sum"),
    (r"(?<=[\[ ])[a-z]\b(?=[],])", "_it-1 _it+1 _it//2 _it%2 2*_it 0 -_it max(_it-1,0) _it*_it _it:2"),
    (r"(?<=[\[ ])[A-Z]+\b", "0 1 3 20 _it-1 2*_it _it//2 _it? *_it _it~or~1 range(1,_it) range(_it,0,-1)"),
    (r"\b\w+\[[^][]*\]", "int(_it) (_it>0) [_it,1] (_it~if~_it~else~0) tensor.exp(_it) sum(_it~for~q~in~3)"),
]
HINTED = """
ops:
  hinted:
    inputs: {a: "float[..., N, N] @Diff", x: "float[M, 2]", k: "int[M]", keep: "bool[M]"}
    attrs: {scale: float, step: "int[2]", mode: up | down, dim: int}
    outputs: {y: "float[..., M]"}
    hints: {a: [[2, 1], [1, 2]], x: "between(0, pi)", k: "between(0, 1)", keep: 1, M: 3,
            step: [1, 2], mode: up, scale: 2}
    formula: y[m] = scale * a[k[m], 0] * x[m, 1]
"""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" * ("\n" in text))
)


@functools.cache
def seeds():
    """Each op as a spec of its own, with the ops that it may call."""
    found = [yaml.load(HINTED, yaml.BaseLoader)] * 5
    for path in sorted([*LIBRARY.rglob("*.yaml"), *(Path(__file__).parent / "specs").glob("*.yaml")]):
        spec = yaml.load(path.read_text(encoding="utf-8"), yaml.CBaseLoader)
        ops = {name: op.get("<<", {}) | op for name, op in spec["ops"].items()}
        ops = {name: {k: v for k, v in op.items() if k not in ("<<", "doc")} for name, op in ops.items()}
        for name in ops:
            used = [name]
            for caller in used:
                used += sorted({*re.findall(r"(?<!\.)\b(\w+)\(", str(ops[caller]))} & ops.keys() - {*used})
            found.append({**spec, "doc": "Text.", "ops": {each: ops[each] for each in used}})
    return found


def mutant(seed):
    chance = random.Random(seed)
    spec = chance.choice(seeds())
    names = TOKEN.findall(" ".join(_texts(spec["ops"])))
    names = [name for name in names if name.isidentifier()] + list(spec["ops"])
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        spec = _change_value(spec, names, chance)
    text = yaml.dump(spec, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    return _change_text(text, names, chance) if chance.random() < 0.15 else text


def _texts(value):
    if isinstance(value, str):
        return [value]
    entries = [*value, *value.values()] if isinstance(value, dict) else value
    return [text for entry in entries for text in _texts(entry)]


def _change_value(value, names, chance):
    if not value or chance.random() < 0.015:
        return chance.choice(["", [], {}, [value], {"a": value}, chance.choice(names)])
    if isinstance(value, str):
        return _change_text(value, names, chance)
    entries = list(value.items() if isinstance(value, dict) else enumerate(value))
    (at,) = chance.choices(range(len(entries)), [min(len(str(entry)), 400) + 10 for _, entry in entries])
    key, entry = entries[at]
    roll = chance.random()
    if roll < 0.02:
        del entries[at]
    elif roll < 0.05:
        entries[at] = _change_text(str(key), names, chance), entry
    else:
        entries[at] = key, _change_value(entry, names, chance)
    return dict(entries) if isinstance(value, dict) else [entry for _, entry in entries]


def _change_text(text, names, chance):
    lines, tokens, roll = text.split("\n"), list(TOKEN.finditer(text)), chance.random()
    if len(lines) > 2 and roll < 0.15:
        line = lines.pop(chance.randrange(len(lines)))
        for _ in range(chance.randrange(3)):
            lines.insert(chance.randint(0, len(lines)), chance.choice(["", "", "", " ", "\t"]) + line)
        return "\n".join(lines)
    alike = chance.choice(ALIKE)
    if chance.random() < 0.7 and (matches := list(re.finditer(alike[0], text))):
        match = chance.choice(matches)
        new = chance.choice(alike[1].split() or [each[0] for each in matches])
        return text[: match.start()] + new.replace("_it", match[0]).replace("~", " ") + text[match.end() :]
    words = [token for token in tokens if token[0][0].isalnum()]
    if not words:
        return chance.choice(WORDS)
    token = chance.choice(tokens if roll < 0.35 else words)
    if roll < 0.35:
        new = chance.choice(["", "{1}", "{1}", "{0} {1}", "{1} {0}"]).format(token[0], chance.choice(WORDS))
    elif roll < 0.65:
        new = chance.choice(names if roll < 0.55 else WORDS[:30])
    else:
        parts = [chance.choice([token[0], chance.choice(names), chance.choice(WORDS[:21])]) for _ in range(3)]
        new = chance.choice(FORMS).replace("~", " ").format(*parts)
    return text[: token.start()] + new + text[token.end() :]
