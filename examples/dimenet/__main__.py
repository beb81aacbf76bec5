"""Trains DimeNet++ on energies and forces, or compares it with the unmodified model.

python -m examples.dimenet
python -m examples.dimenet --compare
"""

import click
import torch
from tqdm import tqdm

from .comparison import compare
from .model import backpropagate, fused, predict, unmodified
from .molecules import Molecules, generate

BATCHES, HELD_OUT_BATCHES, LEARNING_RATE = 250, 4, 1e-3


def report(model: torch.nn.Module, molecules: Molecules, when: str) -> None:
    energies, forces = predict(model.eval(), molecules)
    errors = (energies - molecules.energies).abs().mean(), (forces - molecules.forces).abs().mean()
    print(f"{when} training, mean held-out error: energy {errors[0]:.3f} eV, force {errors[1]:.4f} eV/Å")


def train(width: int, blocks: int, batch: int, atoms: int, steps: int) -> None:
    model, molecules = fused(unmodified(width, blocks)), generate(BATCHES * batch, atoms)
    held_out = generate(HELD_OUT_BATCHES * batch, atoms)
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=steps)
    report(model, held_out, "Before")
    for _ in (progress := tqdm(range(steps), "training")):
        *_, loss = backpropagate(model.train(), molecules.take(torch.randint(BATCHES * batch, (batch,))))
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10.0)
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=loss, refresh=False)
    report(model, held_out, "After")


@click.command(help=__doc__.splitlines()[0], context_settings={"show_default": True})
@click.option("--compare", "is_comparison", is_flag=True, help="Print step times, memory and differences.")
@click.option("--steps", default=200, help="Training steps.")
@click.option("--rounds", default=7, help="Timed steps of each model in a comparison.")
@click.option("--batch", default=8, help="Molecules per step.")
@click.option("--atoms", default=21, help="Atoms per molecule.")
@click.option("--width", default=128, help="Channels per edge.")
@click.option("--blocks", default=4, help="Interaction blocks.")
def main(is_comparison: bool, steps: int, rounds: int, **sizes: int) -> None:
    torch.manual_seed(0)
    if is_comparison:
        compare(rounds=rounds, **sizes)
    else:
        train(steps=steps, **sizes)


if __name__ == "__main__":
    main()
