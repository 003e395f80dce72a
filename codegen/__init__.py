"""Compiles the equations of a layer to a Python module. `codegen.module.render` is the way in."""
