"""What the evaluator and the prover together make of one claim."""

from __future__ import annotations

from derive.calculus.prove import Proof, prove
from derive.ir.statements import Claim
from derive.numeric.compare import compare, compare_further
from derive.numeric.outcomes import Agreement, Counterexample, Outcome


def decide(claim: Claim) -> Proof | Outcome:
    """The evaluator runs first. Where it agrees and no proof is found, the claim may be false on a narrow band."""
    outcome = compare(claim)
    if isinstance(outcome, Counterexample):
        return outcome
    if isinstance(outcome, Agreement):
        return prove(claim) or compare_further(claim) or outcome
    return (outcome.kind == "too large" and prove(claim)) or outcome
