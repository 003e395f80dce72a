"""Renderings of results, one module a format."""
