"""From a layer's equations to an array program, a Python module, and a trained network."""
