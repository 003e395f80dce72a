"""What the evaluator and the prover together make of one claim."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from derive.calculus.prove import Proof, prove
from derive.ir.statements import Claim, Condition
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


def fails_at_a_glance(claim: Claim) -> bool:
    """At one point and in floats, so it may spare work, but accuses nothing."""
    return isinstance(compare(claim, quick=True), Counterexample)


def needed_conditions(proof: Proof) -> tuple[Condition, ...]:
    """Those that the proof cannot do without. One point mostly shows that sooner than a search for another proof."""

    @cache
    def suffice(conditions: tuple[Condition, ...]) -> bool:
        return not fails_at_a_glance(replace(proof.claim, conditions=conditions)) and proof.holds_given(conditions)

    kept = () if not proof.claim.conditions or suffice(()) else proof.claim.conditions
    for condition in kept:
        others = tuple(other for other in kept if other is not condition)
        kept = others if suffice(others) else kept
    return kept
