"""The forward equations of a page as a `Layer`, and with its images, labels and scores as a `Network`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from derive.errors import InputError
from derive.ir.nodes import Tensor
from derive.ir.statements import Condition, Layer, Network
from derive.ir.walk import graph, tensors_in
from derive.latex.printer import to_latex
from derive.latex.syntax import Node
from derive.meaning import conditions
from derive.meaning.claims import start_pass
from derive.meaning.context import Pass, in_passes
from derive.meaning.declarations import head_in
from derive.meaning.formulas import Formula
from derive.meaning.names import Key
from derive.meaning.problems import Clash, NeedsSteps, Unclear
from derive.meaning.reader import Reader
from derive.meaning.readings import Reading
from derive.meaning.scope import Scope
from derive.meaning.trees import items_of
from derive.meaning.variables import variable

ROLES = ("output", "wrt", "images", "labels", "scores")
_NO_RECURRENCE = "a recurrence cannot be compiled; write one step of it, or its closed form"


@dataclass(frozen=True)
class _Page:
    run: Pass
    tensors: dict[str, list[Tensor]]  # by the directive that names them
    conditions: list[Condition]


def layer_of(reader: Reader, reading: Reading, path: Path) -> Layer:
    return _layer(_read(reader, reading, path), path)


def network_of(reader: Reader, reading: Reading, path: Path) -> Network:
    page = _read(reader, reading, path)
    for role in ("images", "labels", "scores"):
        if len(page.tensors[role]) != 1:
            raise InputError(f"{path}: a network names its {role} with one directive, such as `derive: {role} X`")
    (images,), (labels,), (scores,) = (page.tensors[role] for role in ("images", "labels", "scores"))
    layer = _layer(page, path, data=(images, labels))
    if images not in layer.inputs or labels not in layer.inputs or scores not in graph(layer.outputs):
        raise InputError(f"{path}: the loss must be computed from the images, the labels and the scores")
    return Network(layer, images, labels, scores)


def _layer(page: _Page, path: Path, data: Sequence[Tensor] = ()) -> Layer:
    run, outputs = page.run, page.tensors["output"]
    used = graph(outputs)
    inputs = sorted((tensor for tensor in used if tensor.definition is None), key=partial(_first_declared, run))
    for tensor in page.tensors["wrt"]:
        if tensor not in inputs or tensor.domain.integer:
            raise InputError(f"{path}: `wrt` names {tensor.name}, which is not a real input of the output")
    real = [
        tensor for tensor in inputs if not tensor.domain.integer and not tensor.domain.choices and tensor not in data
    ]
    losses = [name.stem for name in run.roles.losses_in_order if run.roles.is_usual_loss(name)]
    is_loss = len(outputs) == 1 and not outputs[0].shape and run.keys[outputs[0]].name in run.roles.losses
    return Layer(
        name=path.stem,
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        wrt=tuple(page.tensors["wrt"] or real),
        conditions=tuple(c for c in page.conditions if set(tensors_in(c.fact)) <= set(used)),
        loss=outputs[0].name if is_loss else next(iter(losses), "L"),
        first_index=min(run.roles.first_indices, default=0),
    )


def _first_declared(run: Pass, tensor: Tensor) -> tuple[int, int]:
    """Inputs come in the order of their declarations, and undeclared ones after them."""
    key = run.keys.get(tensor)
    facts = run.scope.declarations(key) if key else []
    return min(((fact.position, fact.number) for fact in facts), default=(run.scope.position + 1, 0))


def _read(reader: Reader, reading: Reading, path: Path) -> _Page:
    last = reader.formulas[-1]
    scope = Scope(reader.facts, last.position, last.position, last.position, last.span.section, 0)
    named = {role: _named(reader, role) for role in ROLES}
    keys = {role: [_key(reader, formula, node) for formula, node in named[role]] for role in ROLES}
    keys["output"] = keys["output"] or _last_value(reader, scope, path)
    scope = _up_to_backward_pass(reader, scope, keys["output"])
    try:
        run, page = in_passes(partial(start_pass, scope, reading), partial(_tensors, keys))
    except NeedsSteps:
        raise InputError(f"{path}: {_NO_RECURRENCE}") from None
    if isinstance(page, Unclear | Clash):
        raise InputError(f"{page.origin or path}: {page}")
    assert isinstance(page, _Page)
    for key in keys["output"]:
        if run.variables[key].hidden:
            letter, origin = run.variables[key].hidden[0], run.variables[key].tensor.origin
            raise InputError(f"{origin}: the index {letter} is neither summed over nor on the left side")
        if run.variables[key].tensor.definition is None:
            raise _undefined(reader, path, key)
    _require_one_meaning(run)
    return page


def _require_one_meaning(run: Pass) -> None:
    """Refuse a page that changes a value after a definition has used it, as the lines of a program do."""
    scope = run.scope
    for fact in run.used:
        name = run.latex(fact.key)
        for assumption in (each for each in scope.assumptions(fact.key.name) if each.optional):
            raise InputError(f"{assumption.origin}: this changes one entry of {name}; write cases in its definition")
        first = min(other.position for other in scope.facts.definitions.all(fact.key.name) if other.key == fact.key)
        is_new = fact.same_as is None and not fact.other_parts
        if is_new and any(first < user.position < fact.position and fact.key in user.uses for user in run.used):
            raise InputError(f"{fact.origin}: {name} is defined again after it was used; give this value its own name")


def _undefined(reader: Reader, path: Path, key: Key) -> InputError:
    name = reader.roles.habits.latex(key)
    for formula in reader.formulas:
        head = head_in(reader.roles, formula.statement.sides[0])
        if head and head.mention.name == key.name and formula.statement.relations[:1] == ("=",):
            return InputError(f"{formula.sides[0].place}: this does not define every entry of {name} from other names")
    return InputError(f"{path}: the output {name} is never defined")


def _tensors(keys: dict[str, list[Key]], run: Pass) -> _Page:
    run.marks.add("values")
    tensors = {role: [variable(run, key).tensor for key in keys[role]] for role in ROLES}
    assumed = conditions.assumed(run)
    run.settle_sizes()
    return _Page(run, tensors, [*run.conditions, *assumed])


def _named(reader: Reader, role: str) -> list[tuple[Formula, Node]]:
    formulas = [formula for formula in reader.formulas if formula.keyword == role]
    latest = [formula for formula in formulas if formula.span is formulas[-1].span]
    return [(formula, node) for formula in latest for node in items_of(formula.statement.sides[0])]


def _key(reader: Reader, formula: Formula, node: Node) -> Key:
    mention = reader.roles.mention(node)
    if mention is None:
        raise InputError(f"{formula.sides[0].place}: `{to_latex(node)}` is not a name")
    return mention.absorbed.key


def _last_value(reader: Reader, scope: Scope, path: Path) -> list[Key]:
    """With no `output` directive: the one forward value that nothing else uses."""
    forward = [fact for fact in reader.facts.in_order if not fact.derived and not fact.example and fact.retired is None]
    forward = [fact for fact in forward if fact.key.name not in reader.roles.sizes]
    ends = {fact.key: None for fact in forward if not any(not user.derived for user in scope.users(fact.key))}
    if len(ends) != 1:
        raise InputError(f"{path}: say which value the page computes, with a directive such as `derive: output Y`")
    return list(ends)


def _up_to_backward_pass(reader: Reader, scope: Scope, outputs: Sequence[Key]) -> Scope:
    """The page as it stands at its first claim after the outputs, so that what follows cannot change the layer."""
    defined = max((fact.position for key in outputs if (fact := scope.definition(key))), default=scope.position)
    claims = [chain for chain in reader.chains if chain.formula.position > defined and chain.steps.opening == "claim"]
    return replace(scope, position=claims[0].formula.position, section=claims[0].scope.section) if claims else scope
