"""The conditions of a claim: those that the page states, and those that it may state only in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, count

from derive.ir import nodes as ir
from derive.ir.build import ONE, ZERO, factors_of, mul, power, ref, sub, total
from derive.ir.nodes import Expr, Guard, Index, Tensor
from derive.ir.statements import Claim, Condition
from derive.ir.walk import graph, subexpressions, tensors_in
from derive.latex.syntax import Statement, Symbol
from derive.meaning import arrays
from derive.meaning.comparisons import indicator
from derive.meaning.context import Frame, Pass
from derive.meaning.doubts import KINKED, parts_of
from derive.meaning.formulas import Formula
from derive.meaning.problems import Clash, Unclear
from derive.meaning.scope import Assumption
from derive.meaning.trees import is_capital, letter_of

FIRST_SERIAL = 10_000  # of the indices in a supposed condition: above those of the claim
_TARGET_LETTERS = {"y", "t", "Y", "T", "q", "d"}
_PROBABILITIES = {"p", r"\pi"}
_ORTHOGONAL_LETTERS = {"U", "Q", "V", "R"}


def assumed(run: Pass) -> list[Condition]:
    """The assumptions in force that concern the names met so far."""
    names = dict.fromkeys([*(key.name for key in run.variables), *run.roles.sizes_in_order])
    facts: dict[Assumption, None] = {fact: None for name in names for fact in run.scope.assumptions(name)}
    found: list[Condition] = []
    for fact in facts:
        is_granted = not fact.optional or run.suppose(fact, f"holds if {fact.text}", f"assume {fact.text}")
        if is_granted and not fact.padding:
            cx = run.frame(("assumption", fact))
            try:
                found += _conditions(cx, fact.statement, fact.text, every=True)
            except (Unclear, Clash):
                run.doubt(f"the condition `{fact.text}` cannot be read")
    return found


def _conditions(cx: Frame, statement: Statement, text: str, every: bool) -> list[Condition]:
    value = indicator(cx, statement)
    quantified = (*cx.free.values(), *value.indices) if every else value.indices
    guards = [factor for factor in factors_of(value.body) if isinstance(factor, Guard)]
    if value.body is ZERO:
        guards = [Guard("==", ZERO, ONE)]
    return [Condition(guard, tuple(index for index in quantified if index in guard.free), text) for guard in guards]


def stated(cx: Frame, claim: Claim, beside: Sequence[Formula], earlier: Sequence[Formula]) -> list[Condition]:
    run = cx.run
    found = assumed(run)
    for formula in beside:
        found += _local(cx, claim, formula)
    for formula in earlier:
        if (local := _local(cx, claim, formula, quietly=True)) and run.suppose(
            ("earlier", formula.text), f"holds only if {formula.text}", f"assume {formula.text}"
        ):
            found += local
    return found


def _local(cx: Frame, claim: Claim, formula: Formula, quietly: bool = False) -> list[Condition]:
    """A condition such as i ≠ k or x > 0, if it concerns the indices or the names of this claim."""
    run, statement = cx.run, formula.statement
    mentions = [mention for side in statement.sides for mention in run.roles.mentions_in(side)]
    letters = [letter for side in statement.sides if (letter := letter_of(side))]
    if any(map(run.roles.habits.is_step_letter, letters)):
        return []
    if not statement.relations:
        if statement.sides == (Symbol("otherwise"),):
            run.doubt("it holds under a condition that is given in words", covers_factor=True)
        return []
    indices = [letter for letter in letters if run.roles.habits.is_index_letter(letter)]
    if any(letter not in cx.free for letter in indices):
        return []
    if not indices and not any(mention.key in run.variables for mention in mentions):
        return []
    try:
        inner = replace(cx, free=dict(cx.free), side="right")
        found = _conditions(inner, statement, formula.text, every=False)
    except (Unclear, Clash):
        if not quietly:
            run.doubt(f"the condition `{formula.text}` cannot be read")
        return []
    # An entry whose index the claim does not have, as in p_i < 1, stands for all.
    return [replace(each, every=tuple(i for i in each.fact.free if i not in claim.free)) for each in found]


def supposed(run: Pass, claim: Claim, letters: Mapping[str, Index]) -> list[Condition]:
    """Conditions that authors leave to the prose. The reading grants at most one, and then the step is unchecked."""
    cx = replace(run.frame("supposed"), free=dict(letters), serials=count(FIRST_SERIAL))
    parts = parts_of(claim.left, claim.right)
    inputs = [
        tensor
        for tensor in graph(tensors_in(claim.left, claim.right))
        if tensor.definition is None and tensor in run.keys
    ]
    has_logarithm = any(isinstance(part, ir.Call) and part.function in ("log", "exp") for part in parts)
    candidates = [
        *_about_indices(cx, claim),
        *_about_targets(cx, inputs, _TARGET_LETTERS | _PROBABILITIES if has_logarithm else _PROBABILITIES),
        *_about_matrices(cx, inputs, parts),
        *_about_small_constants(cx, claim, inputs),
        *_about_signs(cx, inputs, parts),
    ]
    granted = (found for text, found in candidates if run.suppose(text, f"holds if {text}", f"assume {text}"))
    return [condition for found in granted for condition in found]


Candidates = Iterator[tuple[str, list[Condition]]]


def _about_indices(cx: Frame, claim: Claim) -> Candidates:
    """Under a heading such as "the other units", a formula for i ≠ j stands without its condition."""
    if any(isinstance(part, Guard) and part.op in ("==", "!=") for part in subexpressions(claim.right)):
        return
    derivatives = [part for part in parts_of(claim.left) if isinstance(part, ir.Derivative)]
    if derivatives and not any(part.body.free and part.by.free for part in derivatives):
        return  # only a Jacobian has a diagonal; elsewhere, i = j would forgive swapped indices
    sizes = cx.run.sizes
    for (a, one), (b, other) in combinations(cx.free.items(), 2):
        if {one, other} <= set(claim.left.free) and sizes.can_unify(one.extent, other.extent):
            yield rf"{a} \neq {b}", [Condition(Guard("!=", one, other))]
            yield f"{a} = {b}", [Condition(Guard("==", one, other))]


def _about_targets(cx: Frame, inputs: Sequence[Tensor], letters: set[str]) -> Candidates:
    for tensor in inputs:
        is_class = tensor.domain.integer and tensor.domain.high is not ONE
        symbol = cx.run.keys[tensor].name.symbol
        if symbol.name not in letters or is_class or (is_capital(symbol) and not tensor.shape):
            continue
        value = arrays.whole(cx, tensor)
        for axis in dict.fromkeys(value.indices[-1:] + value.indices[:1]):
            every = tuple(index for index in value.indices if index is not axis)
            at = "".join("k" if index is axis else "ijlmn"[n] for n, index in enumerate(value.indices[:5]))
            yield (
                rf"\sum_k {_with_subscript(tensor, at)} = 1",
                [Condition(Guard("==", total([axis], value.body), ONE), every)],
            )
        if not tensor.domain.integer and not tensor.domain.choices and symbol.name in _TARGET_LETTERS:
            name = _with_subscript(tensor, "ijlmn"[: len(value.indices)])
            yield (
                rf"{name} \in \{{0, 1\}}",
                [Condition(Guard("==", mul(value.body, sub(value.body, 1)), ZERO), value.indices)],
            )
            yield rf"{name} \in \{{-1, 1\}}", [Condition(Guard("==", power(value.body, 2), ONE), value.indices)]


def _with_subscript(tensor: Tensor, letters: str) -> str:
    name = f"({tensor.name})" if "_" in tensor.name and letters else tensor.name
    return f"{name}_{{{letters}}}" if letters else name


def _about_matrices(cx: Frame, inputs: Sequence[Tensor], parts: Sequence[Expr]) -> Candidates:
    """The matrix of a quadratic form, or one that is inverted, is often symmetric. So are weights p_ij of pairs."""
    inverted = set(tensors_in(*(part.matrix for part in parts if isinstance(part, ir.Inverse | ir.Det))))
    for tensor in inputs:
        is_square = len(tensor.shape) == 2 and tensor.shape[0] is tensor.shape[1]
        name = cx.run.keys[tensor].name
        is_weight = not tensor.origin and not is_capital(name.symbol) and name.symbol.font != "bold"
        if is_square and (tensor in inverted or name in cx.run.roles.quadratic or is_weight):
            row, column = cx.index("i", tensor.shape[0]), cx.index("j", tensor.shape[0])
            fact = Guard("==", ref(tensor, row, column), ref(tensor, column, row))
            yield rf"{tensor.name} = {{{tensor.name}}}^\top", [Condition(fact, (row, column))]
        if is_square and name.symbol.name in _ORTHOGONAL_LETTERS:
            one, other, along = (cx.index(letter, tensor.shape[0]) for letter in "ijk")
            product = total([along], mul(ref(tensor, along, one), ref(tensor, along, other)))
            fact = Guard("==", product, Guard("==", one, other))
            yield rf"{{{tensor.name}}}^\top {tensor.name} = I", [Condition(fact, (one, other))]


def _about_small_constants(cx: Frame, claim: Claim, inputs: Sequence[Tensor]) -> Candidates:
    """The ε that guards a division is often dropped in the derivation."""
    for tensor in inputs:
        dropped = tensor not in tensors_in(claim.right) and not tensor.shape and not tensor.domain.strict
        if dropped and cx.run.keys[tensor].name.symbol.name == r"\epsilon":
            yield f"{tensor.name} = 0", [Condition(Guard("==", ref(tensor), ZERO))]


def _about_signs(cx: Frame, inputs: Sequence[Tensor], parts: Sequence[Expr]) -> Candidates:
    """Under a root or a logarithm, undeclared names are often meant to be positive."""
    partial = [
        part
        for part in parts
        if (isinstance(part, ir.Call) and part.function == "log")
        or (
            isinstance(part, ir.Pow)
            and not (isinstance(part.exponent, ir.Const) and part.exponent.value.denominator == 1)
        )
    ]
    has_kinks = any(isinstance(p, ir.Call) and p.function in KINKED for p in parts)
    constants = [
        t for t in inputs if not t.shape and not t.origin and cx.run.keys[t].name not in cx.run.roles.variables
    ]
    if has_kinks and constants:  # such as the slope in max(αz, z)
        bounds = [Guard("<", *pair) for tensor in constants for pair in ((ZERO, ref(tensor)), (ref(tensor), ONE))]
        yield ", ".join(tensor.name for tensor in constants) + r" \in (0, 1)", list(map(Condition, bounds))
    loose = [tensor for tensor in tensors_in(*partial) if tensor in inputs and not tensor.origin]
    if loose and not has_kinks:
        values = [arrays.whole(cx, tensor) for tensor in loose]
        text = ", ".join(tensor.name for tensor in loose) + " > 0"
        yield text, [Condition(Guard("<", ZERO, value.body), value.indices) for value in values]
