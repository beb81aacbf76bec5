"""The radial functions of NVIDIA's `pylibcugraphops.dimenet`, with the same names and argument order.

The caller allocates the outputs, which come first and are overwritten.
"""

from .ops import dimenet
from .runtime import Tensor

__all__ = ["radial_basis_bwd", "radial_basis_bwd_bwd", "radial_basis_fwd"]


def radial_basis_fwd(
    output_rbf: Tensor, output_sbf_rad: Tensor, input_vector: Tensor, input_w: Tensor
) -> None:
    """The Bessel features [E, 6] and [E, 42] of edge lengths over the cutoff [E, 1], at frequencies [6]."""
    dimenet.radial_basis(input_vector, input_w, out=(output_rbf, output_sbf_rad))


def radial_basis_bwd(
    output_grad_vector: Tensor,
    output_grad_w: Tensor,
    input_grad_rbf: Tensor,
    input_grad_sbf_rad: Tensor,
    input_vector: Tensor,
    input_w: Tensor,
) -> None:
    """The gradients of `radial_basis_fwd`'s inputs."""
    dimenet.radial_basis.bwd(
        input_grad_rbf, input_grad_sbf_rad, input_vector, input_w, out=(output_grad_vector, output_grad_w)
    )


def radial_basis_bwd_bwd(
    output_grad_grad_rbf: Tensor,
    output_grad_grad_sbf_rad: Tensor,
    output_grad_w: Tensor,
    input_grad_grad_vector: Tensor,
    input_grad_grad_w: Tensor,
    input_grad_rbf: Tensor,
    input_grad_sbf_rad: Tensor,
    input_vector: Tensor,
    input_w: Tensor,
) -> None:
    """The gradients of `radial_basis_bwd`'s inputs, except the vector's, for which NVIDIA has no output."""
    dimenet.radial_basis.bwd_bwd(
        input_grad_grad_vector,
        input_grad_grad_w,
        input_grad_rbf,
        input_grad_sbf_rad,
        input_vector,
        input_w,
        wrt=("d_rbf", "d_sbf_rad", "w"),
        out=(output_grad_grad_rbf, output_grad_grad_sbf_rad, None, output_grad_w),
    )
