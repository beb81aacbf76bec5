"""`adjgen.einsum`: a network of arrays, contracted by a few ops that the compiler builds on demand.

`interface` takes the call and `subscripts` reads it. `ordering` chooses the pairs, and `planning` turns each
into one of the `kernels` between `views`. The result is a `plan`, which runs all three passes.
"""

from .interface import EinsumGradient, einsum, einsum_with_grad

__all__ = ["EinsumGradient", "einsum", "einsum_with_grad"]
