"""A physics-informed network in JAX solves -Δu + u³ = f on the unit square, with u = 0 on its edge.

python -m examples.poisson
"""

from itertools import pairwise
from pathlib import Path

import adjgen
import click
import jax
import jax.numpy as jnp
import optax
from matplotlib.figure import Figure
from tqdm import tqdm

ops = adjgen.load(Path(__file__).with_suffix(".yaml"))
WIDTHS, LEARNING_RATE, GRID = (2, 32, 32, 1), 1e-2, 65

Layers = list[tuple[jax.Array, jax.Array]]


def initial_layers(key: jax.Array) -> Layers:
    shapes = list(pairwise(WIDTHS))
    return [
        (jax.random.normal(each, shape) / shape[0] ** 0.5, jnp.zeros(shape[1]))
        for each, shape in zip(jax.random.split(key, len(shapes)), shapes, strict=True)
    ]


def network(layers: Layers, point: jax.Array) -> jax.Array:
    """The value at one point. Its last factor meets the boundary condition."""
    hidden = 2 * point - 1
    for weight, bias in layers[:-1]:
        hidden = ops.wavelet(hidden @ weight + bias)
    weight, bias = layers[-1]
    return (hidden @ weight + bias)[0] * jnp.prod(4 * point * (1 - point))


def loss(layers: Layers, points: jax.Array) -> jax.Array:
    def residual(point: jax.Array) -> jax.Array:
        return ops.residual(network(layers, point), jax.hessian(network, 1)(layers, point), point)

    return jnp.mean(jax.vmap(residual)(points) ** 2)


def train(steps: int, count: int) -> Layers:
    optimizer = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, steps))

    @jax.jit
    def step(layers: Layers, state: optax.OptState, number: int) -> tuple[Layers, optax.OptState, jax.Array]:
        points = jax.random.uniform(jax.random.key(number), (count, 2))
        value, gradients = jax.value_and_grad(loss)(layers, points)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(layers, updates), state, value

    layers = jax.jit(initial_layers)(jax.random.key(0))
    state = optimizer.init(layers)
    for number in (progress := tqdm(range(1, steps + 1), "training")):
        layers, state, value = step(layers, state, number)
        progress.set_postfix(loss=float(value), refresh=False)
    return layers


def plot(solution: jax.Array, error: jax.Array, path: Path) -> None:
    figure = Figure((9, 3.8), layout="constrained")
    images = {"The network's solution": solution, "Its error": error}
    for axes, (title, values) in zip(figure.subplots(1, 2), images.items(), strict=True):
        limit = float(abs(values).max())
        figure.colorbar(
            axes.imshow(values, "RdBu_r", vmin=-limit, vmax=limit, origin="lower", extent=(0, 1, 0, 1))
        )
        axes.set(title=title, xlabel="x", ylabel="y")
    figure.savefig(path)


@click.command(help=__doc__.splitlines()[0], context_settings={"show_default": True})
@click.option("--steps", default=3000, help="Training steps.")
@click.option("--points", default=256, help="Random points per step.")
@click.option("--plot", "path", type=Path, default="poisson.png", help="Where to save the picture.")
def main(steps: int, points: int, path: Path) -> None:
    layers = train(steps, points)
    x, y = jnp.meshgrid(*[jnp.linspace(0, 1, GRID)] * 2)
    solution = jax.jit(jnp.vectorize(lambda x, y: network(layers, jnp.stack([x, y]))))(x, y)
    error = solution - jnp.sin(jnp.pi * x) * jnp.sin(2 * jnp.pi * y)
    plot(solution, error, path)
    print(f"Saved {path}. The largest error is {abs(error).max():.1e}")


if __name__ == "__main__":
    main()
