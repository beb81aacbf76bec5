"""Reads a call's `wrt` and `out`."""

from collections.abc import Sequence, Set
from typing import Any

from .description import Operand, Pass, Signature


def wanted_results(signature: Signature, description: Pass, given: Set[str], wrt: Any) -> list[Operand]:
    """The results to compute: those that `wrt` selects, less the gradients of omitted inputs."""
    results = description.results
    if wrt is not None:
        names = (wrt,) if isinstance(wrt, str) else wrt
        if not isinstance(names, tuple) or not all(isinstance(name, str) for name in names):
            raise TypeError(f"`wrt` must be a name or a sequence of names, but is {wrt!r}")
        results = tuple([_result_named(name, signature, description) for name in names])
    omitted = {array.name for array in signature.inputs} - given
    return [each for each in results if each.like not in omitted or each.of in given]


def _result_named(name: str, signature: Signature, description: Pass) -> Operand:
    # An argument's name comes first: in `bwd_bwd`, "d_y" selects `d_d_y`.
    results = {each.name: each for each in description.results} | {
        each.of: each for each in description.results
    }
    if name in results:
        return results[name]
    if any(array.name == name and array.kind == "float" for array in signature.inputs):
        raise ValueError(f"`wrt` names `{name}`, which has no gradient: add `@Diff` to it in the spec")
    choices = ", ".join(repr(each.of) for each in description.results)
    raise ValueError(f"`wrt` must choose from {choices}, but has {name!r}")


def out_results(description: Pass, wanted: Sequence[Operand], out: Sequence[Any]) -> Sequence[Operand]:
    """The result that each entry of `out` is for. A lone entry may be for the only wanted one."""
    results = wanted if len(out) == len(wanted) == 1 else description.results
    if len(out) != len(results):
        names = ", ".join(f"`{each.name}`" for each in results)
        raise ValueError(f"`out` must have an array or None for each of {names}, but has {len(out)}")
    for result, array in zip(results, out, strict=True):
        if array is not None and result not in wanted:
            raise ValueError(f"`out` must have None for `{result.name}`, which this call does not compute")
    return results
