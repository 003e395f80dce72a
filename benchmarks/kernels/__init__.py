"""Forward and backward of generated layers, against handwritten NumPy and PyTorch."""
