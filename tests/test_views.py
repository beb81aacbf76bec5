"""Views as a form of the language. `test_tensor.py` holds the library's views to PyTorch."""

import itertools
import pickle

import adjgen
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from adjgen.errors import SpecError
from adjgen.spec import read_module
from against_reference import LIBRARY
from against_torch import normal
from numpy.testing import assert_allclose, assert_array_equal

SPEC = """
constants:
  MARGIN: 2
ops:
  flip: &view
    inputs:
      x: float @Diff
    attrs:
      dims: list[axis(x.ndim)]
    outputs:
      y: float
    view: y.axes = [x.axes[a][::-1] if a in dims else x.axes[a] for a in range(x.ndim)]
  frame:
    <<: *view
    attrs:
      width: int = MARGIN * x.ndim
    order: 3
    view: |
      y.shape = [n + 2*width for n in x.shape]
      x.axes = [along[width:len(along) - width] for along in y.axes]
  stack:
    inputs:
      tensors: list[float] @Diff
    attrs:
      dim: axis(tensors[0].ndim + 1) = 0
    outputs:
      y: float
    view: |
      y.shape = tensors[0].shape[:dim] + [len(tensors)] + tensors[0].shape[dim:]
      tensors.axes = [y.axes[:dim] + [y.axes[dim][i]] + y.axes[dim + 1:] for i in range(len(tensors))]
  neighbours:
    <<: *view
    attrs: {}
    outputs:
      parts: list[float]
    view: parts.axes = [[x.axes[0][:-1]], [x.axes[0][1:]]]
  strided:
    <<: *view
    attrs:
      sources: list[int]
      starts: list[int]
      steps: list[int]
      lengths: list[int]
    view: |
      y.axes = [range(n) if a < 0 else x.axes[a][start] if n < 0 else x.axes[a][start::step][:n]
                for a, start, step, n in zip(sources, starts, steps, lengths)]
  sum:
    inputs:
      len: float @Diff
    attrs:
      self: bool = true
    outputs:
      range: float
    view: |
      sum = sum(1 for _ in range(len.ndim))
      range.axes = len.axes[::-1][:sum] if self else len.axes
"""
CONVERTERS = {"numpy": np.asarray, "torch": torch.tensor, "jax": jnp.asarray}


@pytest.fixture(scope="module")
def own():
    return adjgen.loads(SPEC)


@pytest.fixture(scope="module")
def views():
    return adjgen.load(LIBRARY / "tensor" / "views.yaml")


def whole_numbers(*shapes):
    """Exact in every precision, and so are their sums."""
    return [np.round(8 * array).astype(np.float32) for array in normal(*shapes)]


def draw_strided(random):
    """A shape, the attrs of `strided`, and the position in the whole of each element of that view."""
    shape = tuple(random.integers(1, 9, random.integers(0, 3)).tolist())
    sources = [*range(len(shape)), *random.integers(-1, len(shape), random.integers(3)).tolist()]
    random.shuffle(sources)
    entries, positions = [], [np.zeros((), int) for _ in shape]
    for source in sources:
        start, step = (
            int(random.integers(min(shape[source], 3))) if source >= 0 else 0,
            int(random.choice([1, 1, 2, 3, -1, -2])),
        )
        length = int(random.choice([-1, 0, 1, 2, 2, 3, 3, 9])) if source >= 0 else int(random.integers(4))
        entries.append((source, start, step, length))
        run = (
            np.zeros(length, int)
            if source < 0
            else start
            if length < 0
            else np.arange(shape[source])[start::step][:length]
        )
        positions = [np.add.outer(each, run * (axis == source)) for axis, each in enumerate(positions)]
    attrs = {
        name: [entry[place] for entry in entries]
        for place, name in enumerate(["sources", "starts", "steps", "lengths"])
    }
    return shape, attrs, tuple(positions)


@pytest.mark.parametrize(("library", "count"), [("numpy", 1500), ("torch", 600), ("jax", 25)])
def test_any_list_of_axes_is_the_gather_that_it_describes(own, library, count):
    random, convert, refused = np.random.default_rng(0), CONVERTERS[library], 0
    for _ in range(count):
        shape, attrs, positions = draw_strided(random)
        (x,) = whole_numbers(shape)
        if any((each >= extent).any() for each, extent in zip(positions, shape, strict=True)):
            with pytest.raises(ValueError, match="strided: the view must stay inside"):
                own.strided(convert(x), **attrs)
            refused += 1
            continue
        index = np.ravel_multi_index(positions, shape) if shape else np.zeros(attrs["lengths"], int)
        y = own.strided(convert(x), **attrs)
        assert isinstance(y, type(convert(x)))
        assert_array_equal(np.asarray(y), np.ravel(x)[index], strict=True)
        (d_y,) = whole_numbers(y.shape)
        d_x = np.bincount(index.ravel(), np.ravel(d_y), x.size).reshape(shape)
        assert_array_equal(own.strided.bwd(convert(d_y), convert(x), **attrs).d_x, d_x)
    assert 0 < refused < count / 2


@pytest.mark.parametrize("library", CONVERTERS)
def test_views_that_the_library_lacks(own, library):
    convert = CONVERTERS[library]
    a, b, d_y, line = whole_numbers((2, 3), (2, 3), (2, 2, 3), (4,))
    assert_array_equal(own.flip(convert(a), -1), a[:, ::-1])
    assert_array_equal(own.frame(convert(a)), np.pad(a, 4))
    assert_array_equal(own.frame.bwd(convert(np.pad(b, 1, constant_values=7)), convert(a), 1).d_x, b)
    assert_array_equal(own.stack([convert(a), convert(b)], -2), np.stack([a, b], -2))
    assert_array_equal(own.stack.bwd(convert(d_y), [convert(a), convert(b)], 1).d_tensors, d_y.swapaxes(0, 1))
    assert_array_equal(own.neighbours(convert(line)), [line[:-1], line[1:]])
    assert_array_equal(
        own.neighbours.bwd([convert(a[0]), convert(b[0])], convert(line)).d_x, np.r_[a[0], 0] + np.r_[0, b[0]]
    )


def test_a_spec_may_hide_the_functions_that_it_calls(own):
    (x,) = normal((2, 3))
    assert_array_equal(own.sum(x), x.T)
    assert_array_equal(own.sum(len=x, self=False), x)


def test_higher_orders_are_named_as_a_formulas_are(own):
    formula = adjgen.loads(
        "ops: {frame: {inputs: {x: float @Diff}, outputs: {y: float}, formula: y = x, order: 3}}"
    )
    assert own.FrameGradGradGrads._fields == formula.FrameGradGradGrads._fields
    x, y = normal((2,), (4,))
    third = own.frame.bwd_bwd_bwd(y, x, x, y, x, width=1)
    for result, wanted in zip(third, [y[1:3], 0 * y, 0 * x], strict=True):
        assert_array_equal(result, wanted)
    with pytest.raises(AttributeError, match="add `order: 3`"):
        _ = own.flip.bwd_bwd_bwd


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_results_and_lossless_adjoints_share_memory(views, convert):
    (array,) = normal((4, 1, 6))
    x = convert(array)
    lossless = {
        "transpose": (),
        "permute": [(2, 0, 1)],
        "reshape": [(3, 8)],
        "flatten": (),
        "squeeze": (),
        "unsqueeze": [0],
    }
    for name, attrs in (lossless | {"unfold": (2, 3, 3)}).items():
        y = getattr(views, name)(x, *attrs)
        assert np.shares_memory(y, array)
        assert np.shares_memory(getattr(views, name).bwd(y, x, *attrs).d_x, array)
    parts = views.split(x, [1, 5], 2)
    others = [views.narrow(x, 2, 1, 2), views.unfold(x, 2, 3, 2), *parts, *views.concat.bwd(x, parts, 2)[0]]
    assert all(np.shares_memory(each, array) for each in others)
    assert views.permute(x, (0, 1, 2)) is not x


@pytest.mark.parametrize("step", [1, 3, 16, 50])
def test_windows_of_any_layout_and_length(views, step):
    (x,) = whole_numbers((200, 3))
    for array, size in itertools.product([x, x[::-1], x.T.copy().T], [2, 40, 190]):
        windows = np.lib.stride_tricks.sliding_window_view(array, size, 0)[::step]
        assert_array_equal(views.unfold(array, 0, size, step), windows)
        covered = sum(
            (start <= np.arange(200)) & (np.arange(200) < start + size)
            for start in range(0, 201 - size, step)
        )
        assert_array_equal(views.unfold.bwd(windows, array, 0, size, step).d_x, array * covered[:, None])


def test_none_stands_for_zeros_and_wrt_selects(views):
    x, d_part = normal((2, 5), (2, 2))
    assert_array_equal(views.split.bwd([None, d_part], x, 3, 1).d_x, np.c_[np.zeros((2, 3)), d_part])
    assert_array_equal(views.split.bwd(None, x, 3, 1).d_x, 0 * x)
    assert_array_equal(views.concat.jvp([d_part, None], [d_part, x], 1), np.c_[d_part, 0 * x])
    d_d_y, d_x = views.transpose.bwd_bwd(x, None, x, wrt="d_y")
    assert_array_equal(d_d_y, x.T)
    assert d_x is None
    assert views.transpose.bwd_bwd(x, None, x, wrt=["x"]).d_d_y is None


def test_adjoint_takes_the_parts_listed_or_nested(views):
    a, b, upstream = normal((1, 2), (1, 2), (2, 2))
    assert_array_equal(views.concat.adjoint(upstream, None, [a, b], {"dim": 0}), upstream[:, None])
    assert_array_equal(views.concat.adjoint(upstream, None, [[a, b]], {"dim": 0}), [upstream[:, None]])
    assert_array_equal(views.split.adjoint([a, b], None, [upstream], {"split_size": 1}), [np.r_[a, b]])


def test_outputs_are_promoted_and_a_gradient_has_its_arguments_type(views):
    half, brain, double = (np.ones(2, dtype) for dtype in (np.float16, ml_dtypes.bfloat16, np.float64))
    assert views.concat([half, brain]).dtype == np.float32
    assert views.concat([half, [1, 2]]).dtype == np.float16
    assert views.flatten([[1, 2]]).dtype == np.float64
    assert views.unfold(brain, 0, 2, 1).dtype == brain.dtype
    assert [part.dtype for part in views.concat.bwd(np.ones(4), [half, brain])[0]] == [
        half.dtype,
        brain.dtype,
    ]
    assert [each.dtype for each in views.flatten.bwd_bwd(double, half, brain)] == [half.dtype, brain.dtype]
    assert views.concat([torch.ones(1, dtype=torch.bfloat16), half]).dtype == torch.float32
    assert views.concat([jnp.ones(1), double]).dtype == np.float32


def test_out(views):
    x, y = normal((2, 3), (3, 2))
    assert views.transpose(x, out=y) is y
    assert_array_equal(y, x.T)
    parts = [np.empty((2, 2)), np.empty((2, 1))]
    assert views.split(x, 2, 1, out=parts)[1] is parts[1]
    assert_array_equal(np.hstack(parts), x)
    assert views.transpose.bwd_bwd(2 * x, None, x, out=(y, None)).d_d_y is y
    assert_array_equal(y, 2 * x.T)


X = np.ones((2, 3))
WRONG_CALLS = [
    (
        lambda v: v.narrow(X, 2, 0, 1),
        ValueError,
        r"narrow: `dim` must be from -2 to 1, since x = <shape \(2, 3\)>, but is 2",
    ),
    (lambda v: v.narrow(X, 1, 2, 2), ValueError, r"narrow: `0 <= length <= .*` is required, but length = 2"),
    (lambda v: v.narrow(X, 1, None, 2), TypeError, "`start` has no default"),
    (
        lambda v: (v.unsqueeze(X, 1), v.unsqueeze(X, 1.0)),
        ValueError,
        "`dim` must be a 64-bit int, but is 1.0",
    ),
    (
        lambda v: (v.unsqueeze(X, 1), v.unsqueeze(X, True)),
        ValueError,
        "`dim` must be a 64-bit int, but is True",
    ),
    (lambda v: v.unsqueeze(X, [1]), ValueError, "`dim` must be a 64-bit int"),
    (lambda v: v.permute(X, (1, -1)), ValueError, "`axes` must name each axis once"),
    (lambda v: v.reshape(X, (4, 2)), ValueError, r"`x` must have 8 elements to become \(4, 2\)"),
    (lambda v: v.reshape(X, [6] + [1] * 64), ValueError, "at most 64 axes"),
    (lambda v: v.flatten(X.astype(int)), TypeError, "`x` must be float64 or .*, but is int64"),
    (lambda v: v.flatten("x"), TypeError, "`x` must be a NumPy, CuPy, PyTorch or JAX array"),
    (lambda v: v.flatten(None), TypeError, "`x` must be an array, but is None"),
    (lambda v: v.concat(X), TypeError, "`tensors` must be a list of arrays, but is ndarray"),
    (lambda v: v.concat([]), TypeError, "`tensors` must be a list of one array or more"),
    (
        lambda v: v.concat([X, X.T]),
        ValueError,
        r"`tensors\[1\]` must have shape \(3, 3\), but has shape \(3, 2\)",
    ),
    (
        lambda v: v.concat([torch.ones(1), jnp.ones(1)]),
        TypeError,
        r"`tensors\[1\]` must be a PyTorch array on cpu",
    ),
    (lambda v: v.concat([torch.ones(1), torch.ones(1, device="meta")]), TypeError, "PyTorch array on meta"),
    (
        lambda v: v.transpose.bwd(X, X),
        ValueError,
        r"transpose.bwd: `d_y` must have the shape of `y`, \(3, 2\)",
    ),
    (lambda v: v.split.bwd([X], X, 1), ValueError, "`d_parts` must have 2 parts"),
    (lambda v: v.flatten.bwd(None, X, wrt="z"), ValueError, "`wrt` must choose from 'x'"),
    (lambda v: v.transpose(X, out=X.T), ValueError, "`out` for `y` must not overlap `x`"),
    (lambda v: v.transpose(X, out=X + 1), ValueError, r"must have shape \(3, 2\)"),
    (lambda v: v.flatten(X, out=np.ones(6, np.float32)), TypeError, "must be float64, but is float32"),
    (lambda v: v.flatten(X, out=np.broadcast_to(1.0, 6)), ValueError, "must be writable"),
    (lambda v: v.flatten(jnp.ones(2), out=jnp.ones(2)), TypeError, "immutable"),
    (lambda v: v.flatten(torch.ones(2, requires_grad=True), out=torch.ones(2)), TypeError, "autograd"),
]


@pytest.mark.parametrize(("call", "error", "message"), WRONG_CALLS)
def test_a_wrong_call_is_explained(views, call, error, message):
    with pytest.raises(error, match=message):
        call(views)


def test_an_attr_that_changes_in_place_is_read_again(views):
    for shape in ([2, 3], np.array([2, 3]), torch.tensor([2, 3])):
        assert views.reshape(X, shape).shape == (2, 3)
        shape[0], shape[1] = 6, 1
        assert views.reshape(X, shape).shape == (6, 1)
    assert views.reshape(X, torch.Size([3, np.int32(2)])).shape == (3, 2)


def spec_with(view, attrs="n: int", inputs="x: float @Diff", outputs="y: float"):
    sections = {"inputs": inputs, "attrs": attrs, "outputs": outputs}
    body = "".join(f"    {key}:\n      {text}\n" for key, text in sections.items())
    return f"ops:\n  op:\n{body}    view: |\n      {view}\n"


@pytest.mark.parametrize(
    ("spec", "place", "message"),
    [
        (spec_with("y.axes = x.axis"), "10:16", "only an array has properties"),
        (spec_with("y.axes = x.__class__"), "10:16", "only an array has properties"),
        (spec_with("y.shape = open(n)"), "10:17", "unknown function `open`"),
        (spec_with("y.shape = [len(x.shape, 1)]"), "10:18", "`len` takes 1 argument"),
        (spec_with("y.shape = [n / 2]"), "10:18", "computes with integers"),
        (spec_with("y.shape = ['n']"), "10:18", "cannot hold this"),
        (spec_with("y.shape = (lambda: n)()"), "10:17", "cannot hold this"),
        (spec_with("y.shape = [m]"), "10:18", "`m` has no value here"),
        (spec_with("y.axes = y.axes"), "10:16", "`y` has no value here"),
        (spec_with("y.shape = [1 for _views in x.axes]"), "10:24", "underscore"),
        (spec_with("y.shape = " + "[" * 70 + "]" * 70), "10:82", "may nest 64 levels"),
        (spec_with("n = 1"), "10:7", "`n` is already defined"),
        (spec_with("import os"), "10:7", "a view's statement is `name = value`"),
        (spec_with("m = n"), "9:11", "must set `y.axes`, or `y.shape`, or `y.shape` and then `x.axes`"),
        (spec_with("y.shape = [n]", outputs="y: list[float]"), "10:7", "must set `y.axes`"),
        (spec_with("y.shape = [n]", attrs="n: float"), "6:10", "a view's attr is"),
        (spec_with("y.shape = [n]", attrs="d_y: int"), "6:7", "generated name"),
        (spec_with("y.shape = [n]", inputs="x: float[N] @Diff"), "4:10", "`float @Diff` or `list"),
        (spec_with("y.shape = [n]") + "    formula: y = x", "11:5", "unknown key `formula` in the view"),
    ],
)
def test_a_mistake_is_located(spec, place, message):
    with pytest.raises(SpecError) as caught:
        read_module(spec, "bad.yaml")
    assert str(caught.value).startswith(f"bad.yaml:{place}: ")
    assert message in caught.value.message


def test_a_view_that_fails_at_a_call_names_its_statement():
    op = adjgen.loads(spec_with("y.axes = [x.axes[n]] if n else x.shape")).op
    with pytest.raises(ValueError, match=r"op: `\[x.axes\[n\]\] .*` has no value when .*n = 2"):
        op(X, 2)
    with pytest.raises(ValueError, match=r"must list axis 0 of \(2, 3\)"):
        op(X, 1)
    with pytest.raises(ValueError, match=r"`y\.axes` must be a list of axes"):
        op(X, 0)


def test_a_view_is_an_op_like_any_other(views):
    assert repr(views.split) == "<op split(x, split_size, dim=0) -> parts>"
    assert pickle.loads(pickle.dumps(views.split)) is views.split
    assert "x.axes" in views.narrow.__doc__


def through_views(views, x):
    parts = views.split(views.transpose(x), [1, 3], 0)
    joined = views.transpose(views.concat([parts[1] ** 2, parts[0]], 0))
    rest = views.narrow(joined, 0, 1, x.shape[0] - 1)
    return views.reshape(views.unfold(rest, 1, 3, 1), (x.shape[0] - 1, -1)) ** 2


def through_torch(x):
    return torch.cat([x[:, 1:] ** 2, x[:, :1]], 1)[1:].unfold(1, 3, 1).flatten(1) ** 2


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_the_frameworks_differentiate_views_themselves(views):
    (x,) = whole_numbers((3, 4))
    wanted = torch.func.hessian(lambda x: through_torch(x).sum())(torch.tensor(x))
    assert_allclose(torch.func.hessian(lambda x: through_views(views, x).sum())(torch.tensor(x)), wanted)
    assert_allclose(jax.jit(jax.hessian(lambda x: through_views(views, x).sum()))(x), wanted)
    mapped = torch.vmap(lambda d_y: views.unfold.bwd(d_y, x, 1, 2, 1).d_x)(torch.ones(5, 3, 3, 2))
    assert_array_equal(mapped, np.broadcast_to([1, 2, 2, 1], (5, 3, 4)))


def test_export_keeps_a_size_symbolic(views):
    class Model(torch.nn.Module):
        def forward(self, x):
            return through_views(views, x)

    shapes = [{0: torch.export.Dim("rows", min=3)}]
    exported = torch.export.export(Model(), (torch.ones(5, 4),), dynamic_shapes=shapes, strict=False)
    x = torch.arange(28.0).reshape(7, 4)
    assert_allclose(exported.module()(x), through_torch(x))


def test_dynamo_takes_views_into_one_graph(views):
    compiled = torch.compile(
        lambda x: through_views(views, x), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for rows in (5, 6):
        x = torch.arange(4.0 * rows).reshape(rows, 4).requires_grad_()
        assert_allclose(*(torch.autograd.grad(f(x).sum(), x)[0] for f in (compiled, through_torch)))


def test_a_tape_records_every_pass_of_a_view(views):
    a, b, d_y, upstream = normal((1, 2), (2, 2), (3, 2), (2, 2))
    a, shape = a.astype(np.float32), [4, 2]
    with adjgen.Tape() as tape:
        y = views.reshape(views.concat([a, [[0, 0]], b], 0), shape)
        _, d_b = views.concat.bwd(d_y, [a, b], 0).d_tensors
        z = views.concat([y, d_b], 0)
    shape[:] = [8]
    gradients = tape.backward(z, np.tile(upstream, (3, 1)))
    assert_array_equal(gradients[a], upstream[:1].astype(np.float32), strict=True)
    assert_array_equal(gradients[b], upstream)
    assert_array_equal(gradients[d_y], np.r_[[[0, 0]], upstream])
