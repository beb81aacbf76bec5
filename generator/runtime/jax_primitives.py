"""A pass as a JAX primitive.

Its tangent is a second primitive, which is worked out only when its value is needed. Transposed instead, as
by `grad`, it is one launch of the next pass.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from . import jax_buffers
from .arguments import naming_errors
from .binding import Shape
from .derivatives import Derivatives, no_attribute_gradient
from .elements import name_of
from .jax_arrays import JAX
from .launcher import Launcher
from .selection import wanted_results
from .tracing import Arrays, Tracing


class Form(NamedTuple):
    """All of a call but the primitive's operands.

    A call's values are its arrays and then its attrs. `operands` has the positions of those that JAX traces,
    and `constants` has the others. `results` has the positions of the results that are computed.
    """

    launcher: Launcher
    operands: tuple[int, ...]
    constants: tuple[Any, ...]
    wrt: tuple[str, ...] | None
    results: tuple[int, ...]

    def read(self, operands: Iterable[Any]) -> tuple[tuple[Any, ...], list[Any]]:
        """The call's arrays and attrs."""
        values, count = _placed(operands, self.operands, self.constants), len(self.launcher.planner.arguments)
        return tuple(values[:count]), values[count:]

    def all_results(self, computed: Iterable[Any]) -> list[Any]:
        return _placed(computed, self.results, [None] * len(self.launcher.planner.description.results))

    def computed(self, results: Arrays) -> list[Any]:
        return [results[position] for position in self.results]

    def derivatives(self, operands: Sequence[Any], moving: Iterable[int]) -> Derivatives:
        """`moving` has the numbers of the operands that have a tangent."""
        planner = self.launcher.planner
        for position in (self.operands[number] - len(planner.arguments) for number in moving):
            if position >= 0:
                raise no_attribute_gradient(self.launcher, position)
        return Derivatives(self.launcher, *self.read(operands), TRACING.launch)

    def __repr__(self) -> str:
        return self.launcher.planner.name + (f"(wrt={', '.join(self.wrt)})" if self.wrt else "")


class JaxTracing(Tracing):
    framework = JAX

    def element(self, array: Any) -> str:
        return name_of(array.dtype)

    def is_weak(self, array: Any) -> bool:
        return isinstance(array, jax.Array) and bool(jax.typeof(array).weak_type)

    def convert(self, value: Any, element: str | None, example: Any) -> Any:
        return jnp.asarray(value, element and jax.dtypes.canonicalize_dtype(jnp.dtype(element)))

    def broadcast(self, array: Any, shape: Shape) -> Any:
        return jnp.broadcast_to(array, shape)

    def launch(self, launcher: Launcher, arrays: Arrays, attributes: Any, wrt: Any) -> Arrays:
        planner = launcher.planner
        with naming_errors(planner):
            values = [*arrays, *map(partial(_attribute, launcher), planner.signature.attributes, attributes)]
        positions = [
            position
            for position, value in enumerate(values)
            if (value is not None if position < len(arrays) else isinstance(value, jax.core.Tracer))
        ]
        given = {
            each.name for each, array in zip(planner.arguments, arrays, strict=True) if array is not None
        }
        wanted = wanted_results(planner.signature, planner.description, given, wrt)
        results = [position for position, each in enumerate(planner.description.results) if each in wanted]
        constants = _placed([None] * len(positions), positions, values)
        form = Form(launcher, tuple(positions), tuple(constants), wrt, tuple(results))
        operands = _alike([values[position] for position in positions])
        return form.all_results(_PASS.bind(*operands, form=form) if results else ())


TRACING = JaxTracing()


def _attribute(launcher: Launcher, attribute: Any, value: Any) -> Any:
    """A hashable value, or a tracer that the kernel can be given when it runs."""
    if isinstance(value, jax.core.Tracer):
        if attribute.name not in launcher.planner.free_attributes():
            raise TypeError(
                f"`{attribute.name}` must be known while JAX traces, as with `static_argnames`: only a "
                "float that no size, default or `requires` uses can be traced"
            )
        if value.shape:
            raise ValueError(f"`{attribute.name}` must be a float, but has shape {value.shape}")
        return value
    if isinstance(value, jax.Array | numpy.ndarray):
        value = value.tolist()
    return (
        tuple([_attribute(launcher, attribute, each) for each in value])
        if isinstance(value, list | tuple)
        else value
    )


def _alike(operands: Sequence[Any]) -> list[Any]:
    """Each device needs whole arrays. Under `shard_map`, the cast of a shared one sums its gradient."""
    types = [jax.typeof(each) for each in operands]
    varying = frozenset().union(*(each.mat.varying for each in types))
    alike = []
    for operand, each in zip(operands, types, strict=True):
        if any(each.sharding.spec):
            operand = jax.sharding.reshard(operand, each.sharding.update(spec=PartitionSpec()))
        if missing := varying - each.mat.varying:
            operand = jax.lax.pcast(operand, tuple(missing), to="varying")
        alike.append(operand)
    return alike


def _placed(values: Iterable[Any], positions: Iterable[int], others: Iterable[Any]) -> list[Any]:
    placed = list(others)
    for position, value in zip(positions, values, strict=True):
        placed[position] = value
    return placed


def _nonzero(values: Sequence[Any]) -> tuple[tuple[int, ...], list[Any]]:
    numbers = tuple([number for number, each in enumerate(values) if type(each) is not ad.Zero])
    return numbers, [values[number] for number in numbers]


# The pass.


def _types(*operands: Any, form: Form) -> list[Any]:
    arrays, attributes = form.read(operands)
    attributes = [1.0 if isinstance(each, jax.core.ShapedArray) else each for each in attributes]
    example = max(operands, key=lambda each: not each.sharding.mesh.empty)
    sharding = example.sharding.update(spec=PartitionSpec())
    return [
        example.update(shape=shape, dtype=jnp.dtype(element), weak_type=False, sharding=sharding)
        for shape, element in form.computed(TRACING.result_types(form.launcher, arrays, attributes, form.wrt))
    ]


def _run(*operands: Any, form: Form) -> list[Any]:
    operands = tuple(map(jnp.asarray, operands))
    if any(len(each.devices()) > 1 for each in operands):
        with jax.disable_jit(False):
            return _compiled(*operands, form=form)  # type: ignore[no-any-return]
    arrays, attributes = form.read(operands)
    attributes = [each.item() if isinstance(each, jax.Array) else each for each in attributes]
    return form.computed(form.launcher.direct(arrays, attributes, form.wrt, None))


def _lowered(*operands: Any, form: Form) -> list[Any]:
    def callback(context: Any, results: Any, *buffers: Any) -> None:
        jax_buffers.launch(context, form.launcher, *form.read(buffers), form.wrt, form.all_results(results))

    types = _types(*map(jax.typeof, operands), form=form)
    return buffer_callback(callback, types)(*operands)  # type: ignore[no-any-return]


def _jvp(operands: Sequence[Any], tangents: Sequence[Any], *, form: Form) -> tuple[Any, Any]:
    moving, tangents = _nonzero(tangents)
    return _PASS.bind(*operands, form=form), _TANGENT.bind(*operands, *tangents, form=form, moving=moving)


def _transpose(cotangents: Sequence[Any], *operands: Any, form: Form) -> list[Any]:
    """JAX transposes a pass only in operands in which it is linear, so their values do not matter."""
    moving = [number for number, each in enumerate(operands) if ad.is_undefined_primal(each)]
    known = list(operands)
    for number in moving:
        is_input = form.operands[number] >= len(form.launcher.planner.description.incoming)
        known[number] = ad.zeros_like_aval(operands[number].aval) if is_input else None
    gradients = _gradients(form, known, cotangents, {number: operands[number].aval for number in moving})
    return _placed(gradients, moving, [None] * len(operands))


def _gradients(
    form: Form, operands: Sequence[Any], cotangents: Sequence[Any], types: dict[int, Any]
) -> list[Any]:
    """Those of the operands whose numbers and types are given."""
    cotangents = form.all_results([None if type(each) is ad.Zero else each for each in cotangents])
    positions = [form.operands[number] for number in types]
    gradients = form.derivatives(operands, types).gradients(cotangents, positions)
    return [
        None if gradients[position] is None else gradients[position].astype(each.dtype)
        for position, each in zip(positions, types.values(), strict=True)
    ]


def _map(operands: Sequence[Any], axes: Sequence[Any], *, form: Form) -> tuple[Any, Any]:
    mapped = [number for number, axis in enumerate(axes) if axis is not None]
    fronted = [jnp.moveaxis(operands[number], axes[number], 0) for number in mapped]
    arrays, attributes = form.read(_placed(fronted, mapped, operands))
    positions = [form.operands[number] for number in mapped]
    results = None
    if max(positions) < len(arrays):
        flags = [position in positions for position in range(len(arrays))]
        results = TRACING.fold(form.launcher, arrays, flags, attributes, form.wrt)
    if results is None:
        results = jax.lax.map(lambda step: _PASS.bind(*_placed(step, mapped, operands), form=form), fronted)
    else:
        results = form.computed(results)
    return results, [0] * len(results)


# Its tangent, whose operands are the pass's and then the tangents of those that are `moving`.


def _tangent_types(*operands: Any, form: Form, moving: tuple[int, ...]) -> list[Any]:
    return _types(*operands[: len(form.operands)], form=form)


def _tangents(*operands: Any, form: Form, moving: tuple[int, ...]) -> list[Any]:
    operands, tangents = operands[: len(form.operands)], operands[len(form.operands) :]
    derivatives = form.derivatives(operands, moving)
    positions = [form.operands[number] for number in moving]
    vector = _placed(tangents, positions, [None] * len(form.launcher.planner.arguments))
    results = form.computed(derivatives.tangents(vector, form.results))
    return [
        ad.zeros_like_aval(each) if result is None else result.astype(each.dtype)
        for result, each in zip(results, _types(*map(jax.typeof, operands), form=form), strict=True)
    ]


def _tangent_jvp(operands: Sequence[Any], tangents: Sequence[Any], **parameters: Any) -> Any:
    numbers, tangents = _nonzero(tangents)
    return jax.jvp(
        lambda *moving: _tangents(*_placed(moving, numbers, operands), **parameters),
        [operands[number] for number in numbers],
        tangents,
    )


def _tangent_transpose(
    cotangents: Sequence[Any], *operands: Any, form: Form, moving: tuple[int, ...]
) -> list[Any]:
    count = len(form.operands)
    linear = [place for place in range(count, len(operands)) if ad.is_undefined_primal(operands[place])]
    types = {moving[place - count]: operands[place].aval for place in linear}
    return _placed(_gradients(form, operands[:count], cotangents, types), linear, [None] * len(operands))


def _tangent_map(operands: Sequence[Any], axes: Sequence[Any], **parameters: Any) -> tuple[Any, Any]:
    results = jax.vmap(partial(_tangents, **parameters), tuple(axes))(*operands)
    return results, [0] * len(results)


def _primitive(name: str, lowered: Callable[..., Any], **rules: Callable[..., Any]) -> Any:
    primitive = Primitive(name)
    primitive.multiple_results = True
    primitive.def_abstract_eval(rules["types"])
    primitive.def_impl(rules["run"])
    mlir.register_lowering(primitive, mlir.lower_fun(lowered))
    ad.primitive_jvps[primitive] = rules["jvp"]
    ad.primitive_transposes[primitive] = rules["transpose"]
    batching.primitive_batchers[primitive] = rules["vmap"]
    return primitive


_PASS = _primitive("adjgen", _lowered, types=_types, run=_run, jvp=_jvp, transpose=_transpose, vmap=_map)
_TANGENT = _primitive(
    "adjgen_tangent",
    _tangents,
    types=_tangent_types,
    run=_tangents,
    jvp=_tangent_jvp,
    transpose=_tangent_transpose,
    vmap=_tangent_map,
)
_compiled = jax.jit(_PASS.bind, static_argnames="form")
