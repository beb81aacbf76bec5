"""Decodes a hidden Markov model with no backtracking code: the best path is a gradient.

Under `maxplus` the network's value is the best path's log-probability. Its gradient by each step's scores is
1 at the state on that path and 0 elsewhere. Under `log` the same network gives the likelihood, and its
gradient holds each state's posterior probability.

    python -m examples.viterbi
"""

import adjgen
import numpy as np


def contract(
    start: np.ndarray, transition: np.ndarray, evidence: np.ndarray, algebra: str
) -> tuple[float, np.ndarray]:
    """The chain's value and its gradient by `evidence[time, state]`. All three hold log-probabilities."""
    steps = len(evidence)
    network = [(row, [time]) for time, row in enumerate(evidence)]
    network += [(transition, [time - 1, time]) for time in range(1, steps)]
    network.append((start, [0]))
    arguments = [part for pair in network for part in pair]
    value, gradient = adjgen.einsum_with_grad(*arguments, [], algebra=algebra)
    return float(value), np.stack(gradient.backward(1.0, arguments[::2])[:steps])


def decode(start: np.ndarray, transition: np.ndarray, evidence: np.ndarray) -> tuple[float, np.ndarray]:
    score, is_on_path = contract(start, transition, evidence, "maxplus")
    return score, is_on_path.argmax(axis=1)


def main() -> None:
    # A casino switches between a fair die and one that favours six.
    rolls = "12453231466656366626142532413"
    start = np.log([0.5, 0.5])
    transition = np.log([[0.9, 0.1], [0.1, 0.9]])
    emission = np.log([[1 / 6] * 6, [0.1] * 5 + [0.5]])
    evidence = emission.T[[int(roll) - 1 for roll in rolls]]

    score, path = decode(start, transition, evidence)
    likelihood, posterior = contract(start, transition, evidence, "log")
    print(f"rolls:          {rolls}")
    print(f"loaded:         {''.join('.L'[state] for state in path)}")
    print(f"in tenths:      {''.join(str(min(9, int(10 * chance))) for chance in posterior[:, 1])}")
    print(f"this path has {np.exp(score - likelihood):.1%} of the probability")


if __name__ == "__main__":
    main()
