"""A long document reuses its letters, so an old fact may no longer be meant. Two things follow.

A formula may be read without the old facts if it writes out what it differentiates, or if their names have long been
out of use. And a step that fails because of an old definition of a letter with several meanings is not accused.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from derive.latex.syntax import Derivative, Node, descendants
from derive.meaning.context import Pass
from derive.meaning.declarations import head_in
from derive.meaning.formulas import Formula
from derive.meaning.names import Name
from derive.meaning.roles import Roles
from derive.meaning.scope import Declaration, Definition, Fact, Scope
from derive.meaning.trees import factors_of, product

NEAR = 10  # formulas, within which a definition is taken to be meant
FAR = 40  # formulas, beyond which one from another section may be forgotten
_GENERIC_FUNCTIONS = ("f", "g", "h", "F")


def is_self_contained(scope: Scope, left: Node) -> bool:
    """Whether the left side is an expression, or the derivative of one, and not a name whose meaning lies elsewhere."""
    first, *rest = factors_of(left)
    if isinstance(first, Derivative):
        left = first.of if first.of is not None else product(rest) if rest else first
    elif any(isinstance(node, Derivative) and node.of and head_in(scope.roles, node.of) for node in descendants(left)):
        return False
    head = head_in(scope.roles, left)
    if head is None or head.mention.power is not None or head.mention.transposed:
        return True
    definition = scope.definition(head.mention.key)
    return definition is not None and definition.parameters is not None and definition.section == scope.section


def lapses_in(formulas: Sequence[Formula], roles: Roles) -> dict[Name, list[int]]:
    """For each name, the formulas that bring it back after whole sections without it."""
    lapses: dict[Name, list[int]] = defaultdict(list)
    latest: dict[Name, Formula] = {}
    for formula in formulas:
        for name in {each.name for found in roles.mentions_in(formula.statement) for each in (found, found.absorbed)}:
            last = latest.get(name, formula)
            if formula.position - last.position > FAR and formula.span.section - last.span.section > 1:
                lapses[name].append(formula.position)
            latest[name] = formula
    return dict(lapses)


def _has_lapsed(scope: Scope, fact: Definition | Declaration) -> bool:
    return any(fact.position < at <= scope.position for at in scope.facts.lapses.get(fact.mention.name, ()))


def is_far(scope: Scope, fact: Fact) -> bool:
    return fact.section != scope.section and scope.position - fact.position > FAR


def is_forgotten(run: Pass, fact: Definition | Declaration) -> bool:
    scope = run.scope
    if "values" in run.marks:
        return False
    if isinstance(fact, Definition) and fact.position > scope.explained and "self-contained" in run.marks:
        return not run.suppose(fact, f"holds if {fact.text}", f"let {fact.text}")
    if scope.position - fact.position <= NEAR:
        return False
    if isinstance(fact, Definition) and fact.parameters is not None and fact.section == scope.section:
        return False
    if _has_lapsed(scope, fact):
        return not run.choose("recall", "", "its letters mean what they meant much further up")
    is_optional = "self-contained" in run.marks and (isinstance(fact, Definition) or fact.section != scope.section)
    if is_optional or (fact.section != scope.section and scope.has_rivals(fact)):
        return bool(run.choose("forget", "", "what earlier parts of the document say about its letters is left aside"))
    return False


def note_use(run: Pass, definition: Definition) -> None:
    if run.side == "right" and definition not in run.used:
        run.met.helpers.add(definition)
    run.used[definition] = None
    scope, name = run.scope, run.latex(definition.key)
    latest = scope.definition(definition.key) or definition
    distance = scope.position - latest.position
    is_elsewhere = latest.section != scope.section
    is_scalar = scope.roles.is_scalar(definition.key.name)  # a loss is often halved or negated in passing
    is_distant = is_elsewhere or distance > 2 * NEAR
    is_generic = definition.key.name.symbol.name in _GENERIC_FUNCTIONS and definition.parameters is not None
    if definition.derived or definition.example or definition.stated:
        return
    is_loose = is_elsewhere and distance > NEAR and "self-contained" in run.marks
    if latest.position > scope.explained or (distance < 0 and scope.has_rivals(definition)):
        run.doubt(f"{name} is defined only further on, and may mean something else here", f"let {name} = …", is_scalar)
    elif is_loose or (is_distant and scope.has_rivals(definition)) or (is_generic and is_distant and distance > NEAR):
        run.doubt(f"{name} is defined further up, and may mean something else here", f"let {name} = …", is_scalar)
