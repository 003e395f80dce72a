"""From files to the spans of mathematics and the directives in them, with exact positions."""
