"""Index notation with symbolic sizes: the one representation that pages and SymPy layers both become."""
