"""From index notation to operations on whole arrays."""
