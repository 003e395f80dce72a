"""Our speed against that of peers, as ratios from one run. `python -m benchmarks --help` lists the options."""
