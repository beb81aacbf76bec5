"""What every generated op has besides its passes."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from .description import Signature
from .launcher import Launcher

# A NumPy, CuPy, PyTorch or JAX array. As an argument it may also be a number or a list.
Tensor: TypeAlias = Any


class Op:
    """The base of a generated op's class, whose one instance has the op's name in its module."""

    _signature: ClassVar[Signature]

    def __init_subclass__(cls) -> None:
        launchers = {
            each.planner.description.name: each for each in vars(cls).values() if isinstance(each, Launcher)
        }
        chain = [each for name, each in launchers.items() if name != "jvp"]
        for launcher in launchers.values():
            launcher.chain, launcher.jvp, launcher.module = chain, launchers.get("jvp"), cls.__module__

    def register_with_pytorch(self) -> None:
        """Defines the op's operators, as its first traced call would. `torch.export.load` needs them."""
        from .pytorch_operators import operator_of

        for launcher in vars(type(self)).values():
            if isinstance(launcher, Launcher):
                operator_of(launcher)

    def adjoint(
        self,
        upstream: Any,
        output: Any,
        inputs: Sequence[Tensor],
        attributes: Mapping[str, Any] | None = None,
    ) -> list[Tensor | None]:
        """One gradient per input, None where there is none.

        `upstream` has the form of the op's result. `output` is not read, since `bwd` needs only the inputs.
        """
        signature = self._signature
        count = len(signature.outputs)
        gradients = (upstream,) if count == 1 else upstream
        if not isinstance(gradients, tuple | list) or len(gradients) != count:
            raise TypeError(f"{signature.name}.adjoint: `upstream` must be a tuple of {count} gradients")
        if not isinstance(inputs, tuple | list) or len(inputs) > len(signature.inputs):
            names = ", ".join(f"`{array.name}`" for array in signature.inputs)
            raise TypeError(f"{signature.name}.adjoint: `inputs` must be a list of {names}")
        if not any(array.differentiable for array in signature.inputs):
            return [None] * len(inputs)
        results = iter(self.bwd(*gradients, *inputs, **(attributes or {})))  # type: ignore[attr-defined]
        return [next(results) if array.differentiable else None for array in signature.inputs[: len(inputs)]]

    def __repr__(self) -> str:
        signature = self._signature
        arguments = [array.name + "=None" * array.optional for array in signature.inputs] + [
            each.name + (f"={each.default.text}" if each.default else "") for each in signature.attributes
        ]
        outputs = ", ".join(array.name for array in signature.outputs)
        return f"<op {signature.name}({', '.join(arguments)}) -> {outputs}>"

    def __reduce__(self) -> str:
        return self._signature.name

    if not TYPE_CHECKING:  # or a type checker would accept any attribute

        def __getattr__(self, name):
            signature = self._signature
            message = f"the op {signature.name} has no `{name}`"
            if name == "jvp" or re.fullmatch(r"bwd(_bwd)*", name):
                if any(array.differentiable for array in signature.inputs):
                    message += f": add `order: {name.count('bwd') or 1}` to its spec"
                else:
                    message += ": add `@Diff` to an input in its spec"
            raise AttributeError(message)
