"""From a name to its tensor: an input with its shape and domain, or a definition read in a frame of its own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from derive.ir.build import ONE, ZERO, add, define, factors_of, sub
from derive.ir.nodes import Array, Domain, Expr, Guard, Index, Ref, Tensor
from derive.meaning import arrays, masks, parts
from derive.meaning.context import Frame, Pass, Value, Variable
from derive.meaning.losses import arbitrary_function
from derive.meaning.names import Key, Mention, Step, step_of
from derive.meaning.problems import NeedsSteps, Problem, Unclear
from derive.meaning.readings import Substitute
from derive.meaning.scope import Declaration, Definition
from derive.meaning.sizes import Firmness
from derive.meaning.staleness import is_far, is_forgotten, note_use
from derive.meaning.trees import EXAMPLE, letters_in

MAX_STEPS = 24  # numbered layers or time steps
_DATA_LETTERS = set("xyztahop")
MAX_FORMS = 3  # of one definition, that are tried


def key_of(cx: Frame, mention: Mention) -> Key:
    """The name, with its step worked out."""
    if mention.step is None:
        return mention.key
    for letter in letters_in(mention.step):
        if letter in cx.indices:
            cx.run.guesses.learn("unrolled", (cx.owner, letter), True)
            raise Unclear(f"{letter} counts both entries and steps")
    step = step_of(mention.step, cx.steps)
    if step is None:
        raise NeedsSteps(tuple(letter for letter in letters_in(mention.step) if letter not in cx.steps))
    if cx.side != "definition":
        cx.run.met.steps.add(step.letter)
        cx.run.guesses.widen(step)
    return Key(mention.name, step)


def definition_of(run: Pass, key: Key) -> Definition | None:
    """The definition that this reading follows for the name."""
    definition = run.scope.definition(key)
    if definition is None or run.guesses.get("mode", ("arbitrary", key), False):
        return None
    if is_forgotten(run, definition):
        return None
    definition = _form(run, key, definition)
    if definition.example and not _takes_example(run, key, definition):
        return None
    if key.step is None or definition.key.step is None or not definition.key.step.is_general:
        return definition
    return definition if _within_window(run, key, key.step, definition) else None


def _form(run: Pass, key: Key, definition: Definition) -> Definition:
    """Equal formulas for a name differ in the values that they go through: f = (x + y)z has no q, but f = qz has.

    The one that goes through most is the likeliest, since a derivative can be taken by any of them.
    """
    if definition.same_as is None:
        return definition
    scope = run.scope
    current = [form for form in reversed(definition.forms) if form.retired is None or form.retired > scope.position]
    forms = sorted({form.body: form for form in current}.values(), key=lambda form: -len(scope.upstream(form)))
    return forms[run.choose(("form", key.name), "", *(f"with {form.text}" for form in forms[1:MAX_FORMS]))]


def _takes_example(run: Pass, key: Key, definition: Definition) -> bool:
    """A value such as η = 0.001 is put in only if the claim needs it, since "take x = 4" does not last."""
    is_general = key.name in run.roles.sizes or run.scope.declarations(key)
    if "values" in run.marks:  # given in advance, or in the "where …" of a formula that has no other use for the name
        users = [fact for fact in run.scope.users(key) if not fact.derived]
        return any(
            fact.position > definition.position or (fact.block == definition.block and not is_general) for fact in users
        )
    value = definition.text
    if (key.name in run.roles.variables or is_general) and "numeral" not in run.marks:
        return run.suppose("point", f"holds only where {value}")
    return bool(run.choose("examples", "", f"with the given values, such as {value}"))


def _within_window(run: Pass, key: Key, step: Step, definition: Definition) -> bool:
    """A rule for any layer is unfolded only across the layers that the claim speaks of. Below them lie inputs."""
    if key != definition.key and any(fact.mention.key == key for fact in run.scope.declarations(key)):
        if step.letter:
            return False
        return step.offset > 0
    is_other_step = key != definition.key and step.letter and not definition.derived and "unrolled" not in run.marks
    if is_other_step and run.choose("one step", "", "the page describes a single step"):
        return False
    low, high = run.guesses.get("window", step.letter, (0, 0)) if step.letter else (1, MAX_STEPS)
    if step.letter and step.offset < low and not definition.derived:
        run.met.cuts.add(step.letter)
    return low - definition.derived <= step.offset <= high + 1


def variable(run: Pass, key: Key) -> Variable:
    if key in run.open:
        raise Unclear(f"{run.latex(key)} is defined in terms of itself")
    if key not in run.variables:
        run.open.append(key)
        try:
            if definition := definition_of(run, key):
                found = _defined(run, key, definition)
            elif run.guesses.get("varied", key, ()):
                found = arbitrary_function(run, key, _shape(run, key)[0], variable)
            else:
                found = _input(run, key)
        finally:
            run.open.pop()
        run.variables[key] = found
        run.keys.setdefault(found.tensor, key)
    return run.variables[key]


# ── Inputs ──


def _shaping(run: Pass, key: Key) -> Declaration | None:
    fact = next((fact for fact in run.scope.declarations(key) if fact.shaped and not fact.is_function), None)
    return None if fact is None or is_forgotten(run, fact) else fact


def steps_for(written: Step | None, wanted: Step | None) -> Mapping[str, Step]:
    """What the letter of a rule for any step must be, for the rule to speak of the wanted step."""
    if written is None or wanted is None or not written.is_general:
        return {}
    return {written.letter: wanted + -written.offset}


def _axis(run: Pass, key: Key, number: int) -> Expr:
    label = run.latex(key) + (f",{number + 1}" if number else "")
    return run.sizes.unknown((key, number), label, Firmness.AXIS)


def declared_shape(run: Pass, key: Key, fact: Declaration) -> tuple[Expr, ...]:
    """A declaration of x_i speaks of an array with one axis more."""
    leading = [_axis(run, key, number) for number in range(len(fact.mention.indices))]
    cx = run.frame(("shape", key), steps_for(fact.mention.key.step, key.step))
    written = fact.mention.key.step
    shape = [cx.size(size) for size in fact.space.shape]
    if written != key.step:
        # W^{(l)} ∈ ℝ^{m×n} does not give other layers the same sizes.
        alike = [run.frame(("shape", key)).size(size) for size in fact.space.shape]
        shape = [
            _axis(run, key, len(leading) + number) if size is other and size is not ONE else size
            for number, (size, other) in enumerate(zip(shape, alike, strict=True))
        ]
    return (*leading, *shape)


def _shape(run: Pass, key: Key) -> tuple[tuple[Expr, ...], bool]:
    """The shape, and whether it is a guess."""
    if fact := _shaping(run, key):
        shape = declared_shape(run, key, fact)
        extra = len(run.guesses.get("axes", key, ())) - len(shape) if not shape else 0
        return shape + tuple(_axis(run, key, number) for number in range(extra)), False
    rank = 0 if run.reading.choice("ranks") else run.roles.guessed_rank(key.name)
    pattern = run.guesses.get("axes", key, (True,) * rank)
    is_number = not pattern and (run.scope.declarations(key) or key.name.symbol.name in arrays.SMALL_CONSTANTS)
    return tuple(_axis(run, key, number) if real else ONE for number, real in enumerate(pattern)), not is_number


def _input(run: Pass, key: Key) -> Variable:
    shape, guessed = _shape(run, key)
    facts = [fact for fact in run.scope.declarations(key) if not fact.is_function and not is_forgotten(run, fact)]
    if run.side == "right":
        run.met.new_inputs.add(run.latex(key))
    origin = facts[0].origin if facts else ""
    hidden = (EXAMPLE,) if run.guesses.get("mode", "examples", False) and key.name.symbol.name in _DATA_LETTERS else ()
    shape = (*(run.sizes.unknown(letter, "examples", Firmness.AXIS) for letter in hidden), *shape)
    return Variable(Tensor(run.latex(key), shape, None, _domain(run, key, facts), origin), hidden, guessed)


def _domain(run: Pass, key: Key, facts: list[Declaration]) -> Domain:
    cx = run.frame(("shape", key))
    if run.guesses.get("integer", key, False) and not any(fact.space.integer for fact in facts):
        first = cx.first_index()
        count = run.sizes.unknown((key, "classes"), run.latex(key), Firmness.INDEX)
        return Domain(first, run.sizes.resolved(sub(add(first, count), 1)), integer=True)
    domain = Domain()
    shaping = next((place for place, fact in enumerate(facts) if fact.shaped), len(facts))
    for fact in reversed(facts[: shaping + 1] + [fact for fact in facts[shaping + 1 :] if not fact.shaped][:1]):
        space = fact.space
        if space.low is not None or space.high is not None:
            low, high = (None if bound is None else cx.integer(bound) for bound in (space.low, space.high))
            domain = replace(domain, low=low or domain.low, high=high or domain.high, strict=space.strict)
        choices = tuple(map(Fraction, space.choices)) or domain.choices
        definite = space.definite or domain.definite
        domain = replace(domain, integer=space.integer or domain.integer, choices=choices, definite=definite)
    if domain.integer and domain.low is ZERO and domain.strict:
        domain = replace(domain, low=ONE, strict=False)
    return domain


# ── Definitions ──


def _defined(run: Pass, key: Key, definition: Definition) -> Variable:
    note_use(run, definition)
    if run.reading.amended and run.reading.amended[0] is definition:
        definition = replace(definition, body=run.reading.amended[1])
    cx = run.frame(key, steps_for(definition.key.step, key.step))
    if definition.alias and (other := run.roles.mention(definition.body)):
        return variable(run, key_of(cx, other))
    try:
        if (substitute := run.reading.substitute) and substitute.definition is definition:
            value = substituted(run.frame(key, steps_for(substitute.key.step, key.step)), substitute)
            return Variable(define(run.latex(key), value.indices, value.body, definition.origin))
        return _read(
            cx.wanting_scalar(run.roles.is_scalar(key.name) or bool(definition.mention.indices)), key, definition
        )
    except Problem as problem:
        if not problem.origin:
            problem.origin, problem.definition = definition.origin, run.latex(key)
        raise


def substituted(cx: Frame, substitute: Substitute) -> Value:
    """The substitute's value. A page may keep its last axes in one, as im2col does with an image's rows and columns."""
    written, definition = substitute.key, substitute.definition
    key = Key(
        written.name,
        written.step and cx.steps.get(written.step.letter, Step(written.step.letter)) + written.step.offset,
    )
    own = _read(cx.run.frame(key, steps_for(definition.key.step, key.step)), key, definition).tensor
    value = substitute.value(cx)
    kept = max(len(own.shape) - 1, 0)
    return arrays.flattened(cx, value, value.indices[kept:]) if len(value.indices) > len(own.shape) else value


def _read(cx: Frame, key: Key, definition: Definition) -> Variable:
    run, name = cx.run, cx.run.latex(key)
    fact = _shaping(run, key)
    value, indices = (parts.assembled if definition.is_partial else parts.entries)(cx, definition)
    if indices and arrays.is_row(value):
        value = arrays.transposed(value)
    axes: list[Index] = [*indices, *(axis or cx.index("i", ONE) for axis in value.axes)]
    if fact and not cx.free:
        axes = _as_declared(cx, name, axes, declared_shape(run, key, fact), fact.section == definition.section)
    axes = [*cx.free.values(), *axes]
    if Array(tuple(axes), value.body).free:
        raise Unclear(f"the definition of {name} uses an index that it does not bind")
    body, mask = masks.split(value.body)
    tensor = define(name, axes, body, definition.origin)
    return Variable(tensor, tuple(cx.free), mask=None if mask is ZERO else Array(tuple(axes), mask))


def _as_declared(cx: Frame, name: str, axes: list[Index], shape: tuple[Expr, ...], is_near: bool) -> list[Index]:
    """The axes of a defined value, with the axes of length one that its declaration has."""
    sizes = cx.run.sizes
    real = [axis for axis in axes if sizes.resolved(axis.extent) is not ONE]
    wanted = [extent for extent in shape if extent is not ONE]
    pairs = list(zip(real, wanted, strict=False))
    if len(real) != len(wanted) or not all(sizes.unify(axis.extent, extent) for axis, extent in pairs):
        if is_near:
            cx.run.unsure(f"the definition of {name} does not have the shape that is declared for it")
        return axes
    if len(shape) == 1 and len(axes) == 2:
        cx.run.marks.add("vector as row")
        return axes
    rest = iter(real)
    return [cx.index("i", ONE) if extent is ONE else next(rest) for extent in shape]


def reference(value: Value) -> Ref | None:
    """The entry that the value is, padding aside."""
    match [factor for factor in factors_of(masks.split(value.body)[0]) if not isinstance(factor, Guard)]:
        case [Ref() as found]:
            return found
    return None


def size_named(cx: Frame, key: Key) -> Expr:
    """A size, which the page may define from others, as in P = ⌊(H − R)/2⌋ + 1."""
    run = cx.run
    definition = definition_of(run, key)
    if definition is None or key in run.open or not defines_size(run, definition) or is_far(run.scope, definition):
        return run.sizes.named(run.latex(key), key.name in run.roles.declared_sizes)
    run.open.append(key)
    try:
        return run.frame(key, steps_for(definition.key.step, key.step)).integer(definition.body)
    finally:
        run.open.pop()


def defines_size(run: Pass, definition: Definition) -> bool:
    """Whether a definition could be that of a size: a letter may name a size in one place and a matrix in another."""
    if definition.mention.indices or definition.parameters is not None or definition.derived:
        return False
    for mention in run.roles.mentions_in(definition.body):
        shaped = any(fact.space.shape or not fact.space.integer for fact in run.scope.declarations(mention.key))
        is_value = mention.indices or mention.transposed or mention.name.symbol.font or shaped
        if is_value and mention.name not in run.roles.sizes:
            return False
    return True
