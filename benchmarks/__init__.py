"""Times generated ops against PyTorch eager, Inductor and JAX. See `python -m benchmarks --help`."""
