"""An evaluator of index notation that shares nothing with the prover, and the search for counterexamples."""
