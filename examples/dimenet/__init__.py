"""PyTorch Geometric's DimeNet++ with generated ops, trained on energies and forces."""
