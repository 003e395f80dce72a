"""The one differentiator (`reverse`, `derivative`) and the prover (`prove`), on index notation."""
