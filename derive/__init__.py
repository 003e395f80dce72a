"""Check hand-derived gradients in documents, and compile the same equations into kernels."""
