"""Rewrites of the graph of equations. Each keeps the values of the tensors that it is given."""
