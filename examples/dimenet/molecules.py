"""Random molecules with their energies and forces under a Morse potential, and their graphs."""

from typing import NamedTuple

import torch
from torch import Tensor

ELEMENTS = torch.tensor([1, 1, 1, 6, 6, 7, 8])
RADII = torch.tensor([0, 0.35, 0, 0, 0, 0, 0.77, 0.72, 0.68])  # Å, by atomic number; a bond is two of them
DEPTH, STIFFNESS, CLEARANCE, JITTER, TRIES = 1.0, 1.8, 1.8, 0.08, 64


class Molecules(NamedTuple):
    """Each field's first axis runs over the molecules. Energies count from that of the bonds at rest."""

    numbers: Tensor
    positions: Tensor
    energies: Tensor
    forces: Tensor

    def take(self, index: Tensor) -> "Molecules":
        return Molecules(*(field[index] for field in self))


def generate(count: int, atoms: int, dtype: torch.dtype = torch.float32) -> Molecules:
    numbers = ELEMENTS[torch.randint(len(ELEMENTS), (count, atoms))].sort(descending=True).values
    radii = RADII[numbers]
    positions = (_grow(radii) + JITTER * torch.randn(count, atoms, 3)).to(dtype).requires_grad_()
    i, j = torch.triu_indices(atoms, atoms, 1)
    stretch = (positions[:, i] - positions[:, j]).norm(dim=-1) - radii[:, i] - radii[:, j]
    energies = DEPTH * ((1 - torch.exp(-STIFFNESS * stretch)) ** 2 - 1).sum(-1)
    (gradient,) = torch.autograd.grad(energies.sum(), positions)
    return Molecules(numbers, positions.detach(), (energies + DEPTH * (atoms - 1)).detach(), -gradient)


def _grow(radii: Tensor) -> Tensor:
    """Bonds each atom to an earlier one, at the first of some random places that is clear of the others."""
    count, atoms = radii.shape
    positions, rows = torch.zeros(count, atoms, 3), torch.arange(count)[:, None]
    for atom in range(1, atoms):
        partners = torch.randint(atom, (count, TRIES))
        bonds = radii[:, atom, None] + radii[rows, partners]
        directions = torch.nn.functional.normalize(torch.randn(count, TRIES, 3), dim=-1)
        places = positions[rows, partners] + bonds[..., None] * directions
        room = torch.cdist(places, positions[:, :atom]).scatter(-1, partners[..., None], CLEARANCE)
        positions[:, atom] = places[rows[:, 0], room.amin(-1).clamp(max=CLEARANCE).argmax(-1)]
    return positions


# PyTorch Geometric's functions of these names need two compiled packages, so both models use these.


def radius_graph(positions: Tensor, r: float, batch: Tensor, max_num_neighbors: int) -> Tensor:
    """The edges j → i within a molecule that are shorter than `r`, sorted by i."""
    is_near = (torch.cdist(positions.detach(), positions.detach()) < r) & (batch[:, None] == batch)
    is_near.fill_diagonal_(False)
    return (is_near & (is_near.cumsum(1) <= max_num_neighbors)).nonzero().T.flip(0)


def triplets(edges: Tensor, num_nodes: int) -> tuple[Tensor, ...]:
    """The atoms i and j of each edge, and the atoms i, j, k and edges kj, ji of each path k → j → i."""
    j, i = edges
    degrees = torch.bincount(i, minlength=num_nodes)
    ji = torch.repeat_interleave(degrees[j])
    offsets = degrees.cumsum(0)[j] - degrees[j].cumsum(0)
    kj = torch.arange(len(ji), device=ji.device) + offsets[ji]
    is_path = j[kj] != i[ji]
    kj, ji = kj[is_path], ji[is_path]
    return i, j, i[ji], j[ji], j[kj], kj, ji
