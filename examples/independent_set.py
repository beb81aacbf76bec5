"""Finds a graph's heaviest independent set, as the gradient of a max-plus tensor network.

Each vertex is an index of size 2: out or in. A vertex scores its weight when it is in, and an edge scores
-inf when both of its ends are. Many sets may tie, and the gradient marks exactly one of them.

    python -m examples.independent_set
"""

from collections.abc import Sequence

import adjgen
import numpy as np

NOT_BOTH = np.array([[0, 0], [0, -np.inf]])


def heaviest_independent_set(
    weights: Sequence[float], edges: Sequence[tuple[int, int]]
) -> tuple[float, list[int]]:
    network = [(np.array([0.0, weight]), [vertex]) for vertex, weight in enumerate(weights)]
    network += [(NOT_BOTH, list(edge)) for edge in edges]
    arguments = [part for pair in network for part in pair]
    total, gradient = adjgen.einsum_with_grad(*arguments, [], algebra="maxplus")
    choices = gradient.backward(1.0, arguments[::2])[: len(weights)]
    return float(total), [vertex for vertex, (_, is_in) in enumerate(choices) if is_in]


def main() -> None:
    # A board on which a knight's move joins two squares.
    side = 4
    squares = [divmod(square, side) for square in range(side**2)]
    edges = [
        (first, second)
        for first, (row, column) in enumerate(squares)
        for second, (other_row, other_column) in enumerate(squares[:first])
        if abs((row - other_row) * (column - other_column)) == 2
    ]
    total, chosen = heaviest_independent_set([1] * side**2, edges)
    for row in range(side):
        print(*("N" if row * side + column in chosen else "." for column in range(side)))
    print(f"{total:.0f} knights, of which none attacks another")


if __name__ == "__main__":
    main()
