"""From the array program to Python source, laid out as `ruff format` would."""
