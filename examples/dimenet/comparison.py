"""Compares the models with generated ops with the unmodified one, and prints the figures as Markdown."""

import re
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from statistics import median

import torch
from torch.nn import Module
from tqdm import tqdm

from .model import backpropagate, fused, unmodified
from .molecules import Molecules, generate, radius_graph, triplets

# A profiler's event belongs to the first part that its name matches.
PARTS = {
    "`radial_basis`": r"RadialBasis.*",
    "`edge_to_edge`": r"EdgeToEdge.*",
    "`silu`": r"Silu.*",
    "Matrix products": r"aten::(add)?mm",
    "Gathers and scatters": r"aten::_?(index|scatter|gather|embedding).*",
    "Elementwise, sums and copies": r"aten::.*",
    "Autograd's bookkeeping": r".*",
}


def differences(model: Module, molecules: Molecules) -> dict[str, float]:
    """In float64, the largest difference in any array, over that array's largest value."""

    def results(model: Module) -> dict[str, list[torch.Tensor]]:
        energies, forces, _ = backpropagate(model, molecules)
        return {
            "energies": [energies],
            "forces": [forces],
            "weight gradients": [p.grad for p in model.parameters()],
        }

    ours, theirs = results(fused(model.double())), results(model)
    return {
        name: max(
            float((a - b).abs().max() / b.abs().max()) for a, b in zip(ours[name], theirs[name], strict=True)
        )
        for name in ours
    }


def step_seconds(models: dict[str, Module], molecules: Molecules, rounds: int) -> dict[str, float]:
    """The models take turns, and the first round, which compiles kernels, does not count."""
    times = {name: [] for name in models}
    for _ in tqdm(range(rounds + 1), "timing"):
        for name, model in models.items():
            start = time.perf_counter()
            backpropagate(model, molecules)
            times[name].append(time.perf_counter() - start)
    return {name: median(each[1:]) for name, each in times.items()}


def peak_bytes(model: Module, molecules: Molecules) -> int:
    """The peak of a step's tensors, plus that of the kernels' workspaces, which NumPy allocates."""
    model.zero_grad()
    with torch.profiler.profile(profile_memory=True) as profile:
        backpropagate(model, molecules)
    events = [each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"]
    tensors = max(accumulate(each.nbytes() for each in sorted(events, key=lambda each: each.start_ns())))
    tracemalloc.start()
    with ThreadPoolExecutor(1) as thread:  # a thread keeps its workspace, so only a new one allocates it
        thread.submit(backpropagate, model, molecules).result()
    workspaces = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return tensors + workspaces


def seconds_by_part(model: Module, molecules: Molecules) -> Counter[str]:
    with torch.profiler.profile() as profile:
        backpropagate(model, molecules)
    parts = Counter()
    for event in profile.key_averages():
        part = next(part for part, pattern in PARTS.items() if re.fullmatch(pattern, event.key))
        parts[part] += event.self_cpu_time_total / 1e6
    return parts


def compare(width: int, blocks: int, batch: int, atoms: int, rounds: int) -> None:
    model, molecules = unmodified(width, blocks, "glorot_orthogonal"), generate(batch, atoms)
    models = {
        "Unmodified": model,
        "Two ops": fused(model, with_silu=False),
        "Two ops and `silu`": fused(model),
    }
    seconds = step_seconds(models, molecules, rounds)
    peaks = {name: peak_bytes(each, molecules) for name, each in models.items()}
    parts = [seconds_by_part(each, molecules) for each in models.values()]

    owners = torch.arange(batch).repeat_interleave(atoms)
    edges = radius_graph(molecules.positions.flatten(0, 1), model.cutoff, owners, model.max_num_neighbors)
    print(
        f"A float32 training step on {torch.get_num_threads()} threads: {batch} molecules of "
        f"{atoms} atoms, {edges.shape[1]:,} edges and {len(triplets(edges, len(owners))[-1]):,} triplets; "
        f"{blocks} blocks of width {width}.\n"
    )
    rows = {
        "": list(models),
        "---": ["--:"] * len(models),
        "Step": [f"{1e3 * each:.0f} ms" for each in seconds.values()],
        "Speed-up": [f"{seconds['Unmodified'] / each:.2f}×" for each in seconds.values()],
        "Peak memory": [f"{each / 1e6:.0f} MB" for each in peaks.values()],
        "Share of the memory": [f"{each / peaks['Unmodified']:.0%}" for each in peaks.values()],
        **{f"Profile: {part}": [f"{1e3 * each[part]:.0f} ms" for each in parts] for part in PARTS},
    }
    for label, cells in rows.items():
        print("|", " | ".join([label, *cells]), "|")
    found = differences(model, generate(2, atoms, torch.float64))
    print("\nLargest relative differences in float64:", ", ".join(f"{n} {d:.0e}" for n, d in found.items()))
    print("PyTorch Geometric rounds the zeros of the Bessel functions to float32, which limits the match.")
