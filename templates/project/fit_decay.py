"""Checks the derivatives of specs/decay.yaml, and fits a decay with them. Run `adjgen build specs/` first."""

import numpy as np

from generated.decay import misfit

time = np.linspace(0, 5, 200)
measured = 2 * np.exp(-0.7 * time)


# Each `parameters` is an array of two rows: the amplitudes and the rates.
def loss(parameters):
    return misfit(*parameters, time, measured)


def gradient(parameters):
    # `bwd` takes the gradient of each output, then the inputs.
    return np.array(misfit.bwd(1.0, *parameters, time, measured))


def hessian_times(direction, parameters):
    # `bwd_bwd` takes the gradient of each of `bwd`'s results, then `bwd`'s arguments.
    second = misfit.bwd_bwd(*direction, 1.0, *parameters, time, measured)
    return np.array([second.d_amplitude, second.d_rate])


def finite_difference(function, direction, parameters, step=1e-6):
    return (function(parameters + step * direction) - function(parameters - step * direction)) / (2 * step)


parameters, direction = np.array([[1.0], [1.0]]), np.array([[0.6], [-0.8]])
assert np.allclose(np.vdot(gradient(parameters), direction), finite_difference(loss, direction, parameters))
assert np.allclose(hessian_times(direction, parameters), finite_difference(gradient, direction, parameters))
print("The derivatives agree with finite differences.")

for _ in range(500):
    parameters -= 0.5 * gradient(parameters)
print(f"Fitted {parameters[0, 0]:.3f} * exp(-{parameters[1, 0]:.3f} * time).")
