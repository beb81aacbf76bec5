"""Which pairs to contract, in which order."""

from collections import Counter
from functools import lru_cache

from opt_einsum import paths

from .subscripts import Network


@lru_cache(maxsize=256)
def pairs_in_order(network: Network, strategy: str | bool) -> list[tuple[int, int]]:
    """Operands are numbered from 0, and each pair's result takes the next number."""
    try:
        search = paths.get_path_fn("auto" if isinstance(strategy, bool) else strategy)
    except (KeyError, AttributeError):
        raise ValueError(
            f"einsum: `optimize` must name a strategy of opt_einsum, such as auto, auto-hq, greedy or dp, "
            f"but is {strategy!r}"
        ) from None
    count = len(network.inputs)
    if count < 3:
        return [(0, 1)] * (count - 1)

    # A label that only one operand has is reduced before any pair, so it must not sway the search.
    uses = Counter(label for labels in (*network.inputs, network.output) for label in set(labels))
    sizes = {label: size for label, size in enumerate(network.sizes) if size > 1 and uses[label] > 1}
    inputs = [frozenset(sizes.keys() & labels) for labels in network.inputs]
    path = search(inputs, frozenset(sizes.keys() & network.output), sizes, None)

    remaining = list(range(count))
    pairs: list[tuple[int, int]] = []
    for positions in path:
        result, *others = [remaining.pop(position) for position in sorted(positions, reverse=True)]
        for other in others:
            pairs.append((other, result))
            result = count + len(pairs) - 1
        remaining.append(result)
    return pairs
