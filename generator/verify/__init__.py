"""An independent symbolic reference for generated ops.

It imports nothing from the compiler, so the two cannot share a mistake. It reads the spec itself,
writes the formula out at tiny sizes with a SymPy symbol for every input element, lets SymPy
differentiate the result and evaluates that to 50 digits.

    op = read_ops(text)["rms_norm"]
    case = find_case(op)
    for name in pass_names(op):
        expect(op, name, case).check(module.rms_norm)

A call of another op is that op's own expansion. Views, which have no formula, are not covered. Nor are
derivatives exactly at a removable singularity, such as `sinc` at 0 or the cosine of a `norm` at the origin;
`find_case` draws points away from those.
"""

from .cases import find_case
from .comparison import Expectation, MismatchError, expect
from .passes import Case, expected, pass_names
from .reading import Op, read_ops

__all__ = [
    "Case",
    "Expectation",
    "MismatchError",
    "Op",
    "expect",
    "expected",
    "find_case",
    "pass_names",
    "read_ops",
]
