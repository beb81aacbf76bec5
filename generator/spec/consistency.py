"""The rules that tie an op's declarations to one another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..ir.nodes import BATCH, Parameter
from .document import Text

if TYPE_CHECKING:
    from .signature import Signature


def check_signature(signature: Signature, texts: dict[str, Text]) -> None:
    """`texts` holds the declaration of each input and output."""
    if signature.shared.broken.isdisjoint(texts):
        for check in (_check_forms, _check_batch):
            with signature.apart():
                check(signature, texts)
    _check_generated_names(signature)


def _check_forms(signature: Signature, texts: dict[str, Text]) -> None:
    """Each call's ranks must settle what every axis is."""
    marked = set()
    for array in signature.inputs:
        axes, error = signature.declarations[array.name], texts[array.name].error
        forms = [axis.form for axis in axes if axis.form != "plain"]
        if "several" in forms and (len(forms) > 1 or BATCH in array.indices):
            raise error("an input with `*` cannot have another, nor `...`, `?` or `or 1`")
        if forms and array.name in signature.along_axis:
            raise error("the axis that an `axis` attr chooses takes no `?`, `*` or `or 1`")
        marked |= {(axis.text, axis.form) for axis in axes}
    for name, axes in signature.declarations.items():
        for axis in (axis for axis in axes if axis.form in ("optional", "several")):
            other = "several" if axis.form == "optional" else "optional"
            if (axis.text, axis.form) not in marked or (axis.text, other) in marked:
                raise texts[name].error(f"`{axis.text}` needs the same mark, `?` or `*`, in the inputs")


def _check_batch(signature: Signature, texts: dict[str, Text]) -> None:
    batched = [array for array in signature.inputs if BATCH in array.indices]
    for array in signature.outputs:
        if batched and BATCH not in array.indices:
            raise texts[array.name].error(f"`{batched[0].name}` has batch axes, so every output needs `...`")
        if not batched and BATCH in array.indices:
            raise texts[array.name].error("no input has batch axes; a single value is `float[]`")
    for each in signature.attributes:
        is_bound = Parameter.size(each.axis_size) in signature.sizes
        if (
            each.kind == "axis"
            and each.name in signature.keys
            and not (is_bound and any(array.name in signature.along_axis for array in batched))
        ):
            message = f"`axis({each.axis_size})` needs an input declared `float[..., {each.axis_size}]`"
            raise signature.keys[each.name].error(message)


def _check_generated_names(signature: Signature) -> None:
    with_gradient = {array.name for array in (*signature.outputs, *signature.differentiable)}
    for name in (
        each.name for group in (signature.inputs, signature.attributes, signature.outputs) for each in group
    ):
        stem = name
        while stem.startswith("d_"):
            stem = stem[2:]
            if stem in with_gradient and name in signature.keys:
                with signature.apart():
                    raise signature.keys[name].error(
                        f"`{name}` is the generated name of a gradient of `{stem}`"
                    )
                break
