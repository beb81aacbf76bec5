"""DimeNet++ as PyTorch Geometric has it, and with its bases and triplet sums replaced by generated ops."""

import copy

import torch
from adjgen.ops import dimenet, tensor
from torch import Tensor
from torch_geometric.nn.models import DimeNetPlusPlus
from torch_geometric.nn.models import dimenet as geometric
from torch_geometric.utils import scatter

from .molecules import Molecules, radius_graph, triplets

geometric.radius_graph, geometric.triplets = radius_graph, triplets


class FusedDimeNetPlusPlus(DimeNetPlusPlus):
    """It has the same weights. No array has a row of features per triplet."""

    def forward(self, z: Tensor, pos: Tensor, batch: Tensor) -> Tensor:
        edges = radius_graph(pos, self.cutoff, batch, self.max_num_neighbors)
        i, j, *_, idx_kj, idx_ji = triplets(edges, len(z))
        vector = pos[i] - pos[j]
        rbf, sbf_rad = dimenet.radial_basis(vector.norm(dim=-1, keepdim=True) / self.cutoff, self.rbf.freq)

        x = self.emb(z, rbf, i, j)
        energies = self.output_blocks[0](x, rbf, i, num_nodes=len(z))
        for block, output in zip(self.interaction_blocks, self.output_blocks[1:], strict=True):
            x_kj = block.act(block.lin_down(block.act(block.lin_kj(x)) * block.lin_rbf2(block.lin_rbf1(rbf))))
            weights = block.lin_sbf1.weight.T, block.lin_sbf2.weight
            x_kj = dimenet.edge_to_edge(vector, sbf_rad, x_kj, *weights, idx_kj, idx_ji)
            h = block.act(block.lin_ji(x)) + block.act(block.lin_up(x_kj))
            for layer in block.layers_before_skip:
                h = layer(h)
            x = block.act(block.lin(h)) + x
            for layer in block.layers_after_skip:
                x = layer(x)
            energies = energies + output(x, rbf, i, num_nodes=len(z))
        return scatter(energies, batch, dim=0, reduce="sum")


def unmodified(width: int, blocks: int, initializer: str = "zeros") -> DimeNetPlusPlus:
    """With a width of 128 and 4 blocks, it has the sizes of the paper."""
    return DimeNetPlusPlus(
        hidden_channels=width,
        out_channels=1,
        num_blocks=blocks,
        int_emb_size=width // 2,
        basis_emb_size=8,
        out_emb_channels=2 * width,
        num_spherical=7,
        num_radial=6,
        output_initializer=initializer,
    )


def fused(model: DimeNetPlusPlus, with_silu: bool = True) -> FusedDimeNetPlusPlus:
    """A copy of the model that uses the two ops, and perhaps the generated activation too."""
    model = copy.deepcopy(model)
    model.__class__ = FusedDimeNetPlusPlus
    for module in model.modules():
        if with_silu and hasattr(module, "act"):
            module.act = tensor.silu
    return model


def predict(model: DimeNetPlusPlus, molecules: Molecules) -> tuple[Tensor, Tensor]:
    """Energies and forces. In training mode, the forces can be differentiated in turn."""
    count, atoms = molecules.numbers.shape
    positions = molecules.positions.clone().requires_grad_()
    batch = torch.arange(count, device=positions.device).repeat_interleave(atoms)
    energies = model(molecules.numbers.flatten(), positions.flatten(0, 1), batch)[:, 0]
    (gradient,) = torch.autograd.grad(energies.sum(), positions, create_graph=model.training)
    return energies, -gradient


def backpropagate(model: DimeNetPlusPlus, molecules: Molecules) -> tuple[Tensor, Tensor, float]:
    """Leaves the loss's gradients in the model, and returns the energies, the forces and the loss."""
    model.zero_grad()
    energies, forces = predict(model, molecules)
    loss = (
        0.05 * (energies - molecules.energies).square().mean() + (forces - molecules.forces).square().mean()
    )
    loss.backward(inputs=list(model.parameters()))
    return energies.detach(), forces.detach(), loss.item()
