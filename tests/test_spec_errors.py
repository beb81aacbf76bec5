"""Each mistake in a spec is reported with its place and cause. In these specs, ▸ marks the place."""

import textwrap

import adjgen
import pytest
from adjgen.ir.nodes import states_below
from adjgen.spec import read_module
from spec_text import assert_reported


def spec(formula="y[i] = x[i]", *, top="", name="f", x="float[N] @Diff", y="float[N]", inputs="", keys=""):
    return (
        f"{top}\nops:\n  {name}:\n    inputs:\n      x: {x}\n      k: int[N]\n      {inputs}\n"
        f"    outputs:\n      y: {y}\n{textwrap.indent(keys, '    ')}\n"
        f"    formula: |\n{textwrap.indent(formula, '      ')}\n"
    )


def attr(declaration, formula="y[i] = x[i]"):
    return spec(formula, keys=f"attrs:\n  {declaration}")


def helper(declaration):
    return spec(top=f"functions:\n  {declaration}")


def constant(declaration):
    return spec(top=f"constants:\n  {declaration}")


HEAD = "ops:\n  f:\n    inputs:\n      x: float\n    outputs:\n      y: float\n"

YAML = [
    ("▸", "the spec is empty"),
    ("▸- ops", "must hold `name: value` entries"),
    ("▸doc: no ops", "needs the key `ops`"),
    ("ops: ▸{}", "`ops` holds no op"),
    (spec(top="▸constant:"), "unknown key `constant` in a spec; did you mean `constants`?"),
    (spec(keys="▸atrs:"), "did you mean `attrs`?"),
    (spec(inputs="▸x: float"), "`x` is repeated; it is on line 5"),
    (HEAD.replace("inputs", "▸inputs"), "needs the key `formula`"),
    (HEAD + "    formula:\n      ▸a = x\n      y = a\n", "`formula: |`"),
    (HEAD + "    formula: ▸a = x\n      y = a\n", "`formula: |`"),
    (HEAD + "    formula: ▸>\n      a = x\n      y = a\n", "`formula: |`"),
    (HEAD + "    formula:\n      ▸- y = x\n", "`formula: |`"),
    (HEAD + "    formula: y[k▸: K] = x\n", "with `|`"),
    (spec(x="▸@Diff float[N]"), "`@Diff` goes after the type, as in `x: float[N] @Diff`"),
    (spec(x='▸"@Diff float[N]"'), "`@Diff` goes after the type"),
    ("ops:\n  f:\n    inputs: {x: float▸[N, 3]}\n", "put quotes around text with brackets or commas"),
    (spec(keys="requires: [x[0] ▸> 0]"), "put quotes around"),
    (spec(keys="requires: [▸max(N, 1) > 0]"), "a comma cut this text short"),
    (spec(top="functions: {▸g(a, b): a}"), "put quotes around"),
    ("ops:\n▸\tf:\n", "tab here; use spaces"),
    (HEAD + "    formula: |\n      a = x\n▸\ty = a\n", "tab here; use spaces"),
    (spec(inputs="▸z:float[N]"), "put a space after the colon"),
    (HEAD + "   ▸formula: y = x\n", "indent matches none"),
    (spec(top='doc: ▸"never closed'), "never closed"),
    (constant("T: [1, 2]▸[0]"), "put the whole value in quotes"),
    (spec(top="doc: é▸\x07"), "U+0007"),
    (spec(top='doc: "\\U▸FFFFFFFF"'), "too large"),
    (spec(top="doc: ▸*missing"), "undefined alias"),
    ("doc: ▸&self [*self]", "nest at most 32"),
    (spec(top="▸```yaml"), "belongs to Markdown"),
    (spec() + "▸---\nops:\n", "single document"),
]

DECLARATIONS = [
    (spec(name="▸my-op"), "cannot name an op"),
    (spec(name="▸_f"), "underscore"),
    (constant("fi: 1\n  ▸ﬁ: 2"), "the same name as `fi`"),
    (spec(inputs="▸lambda: float[]"), "Python keyword; try `lambda_`"),
    (spec(inputs="▸_z: float[]"), "underscore"),
    (spec(inputs="▸out: float[]"), "keyword argument of every generated op"),
    (spec(inputs="▸d_x: float[]"), "generated name of a gradient of `x`"),
    (attr("▸x: int"), "already declared on line 5"),
    (spec(x="▸float32[N]"), "unknown type `float32`"),
    (spec(x="▸float(N)"), "expected a type such as"),
    (spec(x="▸float[N] @Dif"), "did you mean `@Diff`?"),
    (spec(x="▸int[N] @Diff"), "only a `float` input"),
    (spec(x="float[N] = ▸0 @Diff"), "before the default"),
    (spec(x="float[N] = ▸N"), "known at build time"),
    (spec(x="float[N, ▸...]"), "must come first"),
    (spec(x="float[▸-1]"), "not a possible size"),
    (spec(y="float[▸N / 2]"), "divide with `//`"),
    (spec(y="float[▸M]"), "unknown name `M`"),
    (spec(y="▸int[N]"), "plain `float` array"),
    (spec(x="float[..., N]", y="▸float[N]"), "every output needs `...`"),
    (spec(y="▸float"), "no input has batch axes"),
    (attr("a: ▸str"), "an attr's type is"),
    (attr("a: ▸float @Diff"), "no gradient"),
    (attr("a: int = ▸0.5"), "not an integer"),
    (attr("a: int[2] = ▸(1, 2, 3)"), "has 2 entries"),
    (attr("a: up | down = ▸dwn"), "did you mean `down`?"),
    (attr("a: ▸up | up"), "listed twice"),
    (attr("a: int = ▸b\n  b: int"), "earlier attrs"),
    (attr("▸a: axis(N)"), "needs an input declared `float[..., N]`"),
    (spec(keys="requires:\n  - ▸N = 3"), "equality is written `==`"),
    (spec(keys="order: ▸two"), "whole number from 0 to 6"),
    (constant("T: ▸[[1, 2], [3]]"), "same shape"),
    (constant("A: ▸B\n  B: 1"), "unknown name `B`"),
    (constant("A: ▸1 // 0"), "divides by zero"),
    (helper("▸g: 1"), "`name(a, b): expression`"),
    (helper("g(a): a\n  ▸g(b): b"), "defined twice"),
]

FORMULAS = [
    (spec("a = 1\ny[i] = ▸(x[i] + a"), "syntax error: '(' was never closed"),
    (spec("y[i] = x[i]^2 + θ^2 ▸$ 1"), "syntax error"),
    (spec("θ = 1\ny[i] = θ^2 +\xa0▸thet"), "unknown name `thet`"),
    (spec("▸for i in N:\n  y[i] = x[i]"), "no blocks"),
    (spec("▸import os"), "a statement is"),
    (HEAD + "    formula: ▸z = x", "never defines the output `y`"),
    (spec("▸x[i] = 1\ny[i] = x[i]"), "cannot be assigned"),
    (spec("y[i] = x[i]\n▸y[i] = 1"), "already defined on line 12"),
    (spec("▸y = 1"), "`y` has 1 axis"),
    (spec("y[▸0] = 1"), "an index of its own"),
    (spec("t[▸j] = 1\ny[i] = t[i]"), "nothing gives the range of `j`"),
    (spec("t[j] = ▸xx[j]\ny[i] = t[i]"), "unknown name `xx`; did you mean `x`?"),
    (spec("t[▸k[i]] += x[i]\ny[i] = t[i]"), "give the size of this axis"),
    (spec("t[j:2] += 1\n▸t += [1, 2]\ny[i] = t[0]"), "needs 1 subscript"),
    (spec("y[i] = ▸x"), "takes 1 subscript but has 0"),
    (spec("y[i] = ▸i[0]"), "takes no subscript"),
    (spec("y[i] = x[▸i / 2]"), "must be an integer"),
    (spec("y[i] = x[▸2.0**i]"), "must be an integer"),
    (spec("y[i] = x[▸2**k[i] / 2]"), "must be an integer"),
    (spec("y[i] = x[▸1:]"), "slices are not supported"),
    (spec("y[i] = x[▸-1]"), "out of range for `x`"),
    (spec("y[i] = x[▸i + 1]"), "out of range for `x`"),
    (spec("y[i] = ▸k[i] ^ 2"), "`xor(a, b)`"),
    (spec("h[i] = k[i] + (▸h[i-1]^2 if i > 0 else 0)\ny[i] = h[i]"), "`xor(a, b)`"),
    (spec("y[i] = ▸x[i] & 1"), "takes integers"),
    (spec("y[i] = ▸x[i] @ x[i]"), "`sum` over an index"),
    (spec("y[i] = ▸1e99999"), "out of range"),
    (spec("y[i] = ▸0x" + "f" * 5000), "too large"),
    (spec("y[i] = ▸sqr(x[i])"), "unknown function `sqr`; did you mean `sqrt`?"),
    (spec("y[i] = ▸np.exp(x[i])"), "did you mean `exp`?"),
    (spec("y[i] = ▸exp"), "call it as `exp(...)`"),
    (spec("y[i] = ▸clamp(x[i], 0)"), "takes 3 arguments but has 2"),
    (spec("y[i] = ▸sum(x)"), "takes a generator"),
    (spec("y[i] = ▸sum(x, axis=0)"), "no keyword arguments"),
    (spec("y[i] = sum(x[j] for j in ▸range())"), "1 to 3 arguments"),
    (spec("y[i] = sum(x[j] for j in ▸range(0, N, N))"), "step of `range`"),
    (spec("y[i] = jn(▸i, x[i])"), "known at build time"),
    (spec("y[i] = jn(▸-1, x[i])"), "from 0 to 64"),
    (spec("y[i] = binomial(3, ▸x[i])"), "must be an integer"),
    (spec("▸y[i] = y[i] + 1"), "a recurrence reads another step"),
    (spec("▸a = b\nb = 1\ny[i] = a"), "`b` is read before it is defined"),
    (spec("▸t[a:4096, b:4096] = jn((a + b) % 2, 1)\ny[i] = t[0, 0]"), "unroll to at most"),
    (attr("m: up | down", "y[i] = ▸m"), 'test a choice as `m == "up"`'),
    (attr("m: up | down", 'y[i] = m == ▸"left"'), "one of up, down"),
]

NEVER_EVALUATED = [
    (spec("y[i] = x[i] if 1 > 0 else ▸missing"), "unknown name `missing`"),
    (spec("y[i] = where(0, ▸missing(1), x[i])"), "unknown function `missing`"),
    (spec("y[i] = x[i] * (1 or ▸exp(1, 2))"), "takes 1 argument but has 2"),
    (spec("y[i] = sum(▸missing[j] for j in 0)"), "unknown name `missing`"),
    (spec("t[j:0] = ▸missing\ny[i] = x[i]"), "unknown name `missing`"),
    (spec(keys="requires:\n  - 1 or ▸missing"), "unknown name `missing`"),
    (constant("A: 1 if 1 else ▸missing"), "unknown name `missing`"),
    (helper("g(a): a * ▸x"), "unknown name `x`"),
    (helper("g(a): ▸missing(a)"), "unknown function `missing`"),
    (helper("g(a): 1 + ▸g(a)"), "`g` calls itself; functions cannot be recursive"),
    (helper("g(a): h(a)\n  h(a): ▸g(a)"), "`h` calls itself through `g`"),
]

MISTAKES = [*YAML, *DECLARATIONS, *FORMULAS, *NEVER_EVALUATED]


@pytest.mark.parametrize(("marked", "cause"), MISTAKES, ids=[cause for _, cause in MISTAKES])
def test_mistake(marked, cause):
    assert_reported(marked, cause)


def test_the_report_quotes_the_line():
    with pytest.raises(adjgen.SpecError) as caught:
        adjgen.loads(HEAD + "    formula: y = 1 + sqr(x)")
    assert str(caught.value).splitlines() == [
        "<string>:7:22: unknown function `sqr`; did you mean `sqrt`?",
        "        formula: y = 1 + sqr(x)",
        "                         ^",
    ]


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y[i] = " + " + ".join(["x[i]"] * 2000), "1000 levels deep"),
        ("y[i] = " + "(" * 500 + "1" + ")" * 500, "too many nested parentheses"),
        ("y[i] = x[i] + (y[i-1] if i > 0 else 0) + (y[i+1] if i < N - 1 else 0)", "recurrence"),
    ],
    ids=["long", "nested", "both directions"],
)
def test_a_formula_beyond_the_compiler_is_located(formula, cause):
    with pytest.raises(adjgen.SpecError, match=f"<string>:1[12]:.*{cause}"):
        adjgen.loads(spec(formula))


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        ("k[i] > 0 or (i > 0 and h[i-1])", "bool"),
        ("(k[i] > 0) + (h[i-1] if i > 0 else 0)", "int"),
        ("xor(h[i-1] << 1, k[i]) if i > 0 else 1", "int"),
        ("h[i-1] / 2 if i > 0 else 1", "real"),
        ("x[i] + (h[i-1]^2 if i > 0 else 0)", "real"),
    ],
)
def test_a_recurrence_has_the_kind_of_its_step(step, kind):
    (op,) = read_module(spec(f"h[i:N] = {step}\ny[i] = x[i] * h[i]"), "good.yaml").ops
    assert [state.kind for state in states_below(op.forward.roots)] == [kind]


def test_a_later_statement_takes_its_range_from_an_earlier_one():
    formula = "before[t:N, j] = h[t-1, j] if t > 0 else x[j]\nh[t, j] = sin(before[t, j])\ny[i] = h[i, i]"
    (op,) = read_module(spec(formula), "good.yaml").ops
    (state,) = states_below(op.forward.roots)
    assert [index.extent.name for index in state.indices] == ["N", "N"]


def test_a_recurrence_is_unrolled_where_a_function_needs_it():
    formula = "h[t:N, l:20] = (h[t-1, l] if t > 0 else 0) + jn(l, x[t])\ny[i] = h[i, 3]"
    (op,) = read_module(spec(formula), "good.yaml").ops
    assert [state.name for state in states_below(op.forward.roots)] == ["h_3"]


@pytest.mark.parametrize(
    ("formula", "meaning"),
    [
        ("y[i] = x[binomial(4, 2) - 6 + i]", "y[i] = x[i]"),
        ("y[i] = binomial(4, 5) + binomial(4, -1) + binomial(70, 35)", "y[i] = 112186277816662845432"),
        ("y[i] = x[2**i % N]", "y[i] = x[(1 << i) % N]"),
        (
            "t[l:20] = sum(factorial(j) for j in range(l + 1))\ny[i] = t[3]",
            "y[i] = 10",
        ),
    ],
)
def test_what_is_not_a_mistake(formula, meaning):
    first, second = (read_module(spec(text), "good.yaml").ops[0] for text in (formula, meaning))
    assert first.forward.roots == second.forward.roots


def test_a_table_cannot_decide_a_shape():
    with pytest.raises(adjgen.SpecError, match="a lookup in a table cannot decide a shape"):
        adjgen.loads(spec("y[i] = 1", top="constants:\n  T: [1, 2]", y="float[T[N]]"))


def test_a_size_refuses_a_negative_exponent():
    op = adjgen.loads(spec("y[i] = 1", y="float[N // 3**level]", keys="attrs:\n  level: int\norder: 0")).f
    with pytest.raises(ValueError, match=r"no negative exponent in N // 3 \*\* level"):
        op([1.0], [1], level=-1)
