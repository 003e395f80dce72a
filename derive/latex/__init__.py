"""From the TeX of one span to syntax trees. Nothing here knows what a symbol means."""
