"""JAX's arrays. This module is imported when the first one arrives."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import jax
import numpy

from .call import Call
from .elements import name_of, storage
from .frameworks import CUPY, Framework
from .launcher import Launcher
from .layout import Layout, aligned_empty


class Jax(Framework):
    name = "JAX"

    @staticmethod
    def key(array: Any) -> Hashable:
        if isinstance(array, jax.core.Tracer):
            return "tracer"
        return array.shape, array.dtype, array.sharding, array.weak_type, jax.config.jax_enable_x64

    @staticmethod
    def address(array: Any) -> int:
        return int(array.block_until_ready().unsafe_buffer_pointer())

    def adopt(self, result: Any, element: str, example: Any) -> Any:
        """Shares the memory, which JAX does where it is aligned to 64 bytes."""
        if isinstance(result, numpy.ndarray):
            return jax.device_put(result.view(element), *example.devices(), may_alias=True)
        return jax.dlpack.from_dlpack(result).view(element)

    def follow(
        self, launcher: Launcher, arrays: Sequence[Any], attributes: Sequence[Any], wrt: Any, out: Any
    ) -> Call | None:
        declared = zip(launcher.planner.signature.attributes, attributes, strict=True)
        needs_primitive = any(map(_needs_primitive, arrays)) or any(
            isinstance(value, jax.core.Tracer) or (each.kind == "float" and isinstance(value, jax.Array))
            for each, value in declared
        )
        if out is not None and (
            needs_primitive or any(isinstance(each, jax.Array) for each in (*arrays, *out))
        ):
            raise TypeError("`out` cannot be used with JAX arrays, which are immutable")
        if not needs_primitive:
            return None
        from .jax_primitives import TRACING

        return Call(lambda arrays, attributes, out: TRACING.call(launcher, arrays, attributes, wrt))

    def check(self, name: str, array: Any) -> None:
        if [device.platform for device in array.devices()] not in (["cpu"], ["gpu"]):
            raise TypeError(f"`{name}` must be on one CPU or CUDA device, but is on {array.devices()}")

    def gpu(self, array: Any) -> int | None:
        (device,) = array.devices()
        return int(device.local_hardware_id) if device.platform == "gpu" else None

    def default_float(self) -> str:
        return "float64" if jax.config.jax_enable_x64 else "float32"

    def layout(self, array: Any) -> Layout:
        return Layout.packed(array.shape, name_of(array.dtype))

    def allocator(self, layout: Layout, gpu: int | None) -> Callable[[], Any]:
        dtype = storage(layout.element)
        if gpu is None:
            return partial(aligned_empty, layout, dtype)
        return CUPY.allocator(layout._replace(element=dtype.name), gpu)


def _needs_primitive(array: Any) -> bool:
    if isinstance(array, jax.core.Tracer):
        return True
    return isinstance(array, jax.Array) and (array.weak_type or len(array.devices()) > 1)


JAX = Jax()
