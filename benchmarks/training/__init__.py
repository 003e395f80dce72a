"""Epochs of `derive train`, against the same training in PyTorch and in JAX."""
