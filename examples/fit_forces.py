"""Recovers a potential's parameters from the forces that it exerts.

Forces are a gradient of the energy, so the gradient of a loss on forces is a double backward pass.

    adjgen build specs/ examples/ && python -m examples.fit_forces
"""

import numpy as np

from generated.morse import energy

STEPS, LEARNING_RATE = 200, 0.2


def forces(position: np.ndarray, depth: float, length: float) -> np.ndarray:
    return -energy.bwd(1.0, position, depth, length, wrt="position").d_position


def main() -> None:
    lattice = 2.0 * np.indices((4, 4, 4)).reshape(3, -1).T
    position = lattice + np.random.default_rng(0).normal(scale=0.2, size=lattice.shape)
    target = forces(position, depth=0.8, length=1.5)
    print(f"{len(position)} atoms with depth 0.8 and length 1.5 have energy {energy(position, 0.8, 1.5):.2f}")

    depth, length = 0.5, 1.2
    for step in range(STEPS + 1):
        error = forces(position, depth, length) - target
        if step % 40 == 0:
            print(f"step {step:3}: loss {np.mean(error**2):.1e}, depth {depth:.4f}, length {length:.4f}")
        # The loss's gradient by each result of `bwd`, then the arguments of `bwd`. None means zeros.
        d_d_position = -2 * error / error.size
        gradient = energy.bwd_bwd(d_d_position, None, None, 1.0, position, depth, length)
        depth -= LEARNING_RATE * float(gradient.d_depth)
        length -= LEARNING_RATE * float(gradient.d_length)


if __name__ == "__main__":
    main()
