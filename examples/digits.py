"""A convolutional network learns scikit-learn's 8×8 digits, with a tape and the `tensor` ops alone.

python -m examples.digits
"""

import click
import numpy as np
from adjgen import Tape
from adjgen.ops import tensor
from sklearn.datasets import load_digits
from tqdm import tqdm

HELD_OUT, LEARNING_RATE, MOMENTUM = 297, 0.05, 0.9
SHAPES = [(16, 1, 3, 3), (32, 16, 3, 3), (10, 32 * 2 * 2)]

Layers = list[tuple[np.ndarray, np.ndarray]]


def scores(layers: Layers, images: np.ndarray) -> np.ndarray:
    hidden = images
    for weight, bias in layers[:-1]:
        hidden = tensor.max_pool2d(tensor.relu(tensor.conv2d(hidden, weight, bias, padding=1)), 2)
    weight, bias = layers[-1]
    return tensor.add(tensor.matmul(tensor.flatten(hidden, 1), tensor.transpose(weight)), bias)


def cross_entropy(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -tensor.mean(
        tensor.gather(tensor.flatten(tensor.log_softmax(scores)), 10 * np.arange(len(labels)) + labels)
    )


@click.command(help=__doc__.splitlines()[0], context_settings={"show_default": True})
@click.option("--steps", default=600, help="Training steps.")
@click.option("--batch", default=50, help="Digits per step.")
def main(steps: int, batch: int) -> None:
    random, digits = np.random.default_rng(0), load_digits()
    images, labels = (digits.images[:, None] / 16).astype("f"), digits.target
    held_out, training = np.split(random.permutation(len(images)), [HELD_OUT])
    layers = [
        (random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype("f"), np.zeros(shape[0], "f"))
        for shape in SHAPES
    ]
    weights = [array for layer in layers for array in layer]
    velocities = list(map(np.zeros_like, weights))

    for _ in (progress := tqdm(range(steps), "training")):
        chosen = random.choice(training, batch, replace=False)
        with Tape() as tape:
            loss = cross_entropy(scores(layers, images[chosen]), labels[chosen])
        gradients = tape.backward(loss, wrt=weights)
        for weight, velocity in zip(weights, velocities, strict=True):
            velocity[...] = MOMENTUM * velocity + gradients[weight]
            weight -= LEARNING_RATE * velocity
        progress.set_postfix(loss=float(loss), refresh=False)
    accuracy = np.mean(scores(layers, images[held_out]).argmax(-1) == labels[held_out])
    print(f"The accuracy on {HELD_OUT} held-out digits is {accuracy:.1%}")


if __name__ == "__main__":
    main()
