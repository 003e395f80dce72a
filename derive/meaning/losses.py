"""A name that is differentiated but never defined, such as the usual L, is an arbitrary function.

Of what? Of the values named by `output`; else of the last forward value that follows from the variables of the
claim; and where the page defines none, of those variables themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from derive.ir.build import ONE, define
from derive.ir.nodes import Expr, Tensor, Unknown
from derive.ir.walk import graph
from derive.latex.syntax import Derivative, Symbol
from derive.meaning import arrays
from derive.meaning.context import Pass, Variable
from derive.meaning.declarations import head_in
from derive.meaning.names import Key, Name, Step
from derive.meaning.problems import Unclear
from derive.meaning.scope import Definition
from derive.meaning.trees import unwrapped

Resolve = Callable[[Pass, Key], Variable]
_UNNAMED_LOSS = Name(Symbol("L"))


def implied_loss(run: Pass) -> Key:
    """What dW is the gradient of: what the page's other such names are, else its loss, else a loss of its own."""
    scope = run.scope
    bodies = [unwrapped(fact.body) for fact in scope.gradient_names()]
    heads = [head_in(run.roles, body.of) for body in bodies if isinstance(body, Derivative) and body.of is not None]
    stated = list(dict.fromkeys(head.mention.key for head in heads if head))
    defined = scope.loss()
    key = stated[0] if stated else defined.key if defined else None
    if key is None:
        return Key(replace(_UNNAMED_LOSS, sub="*") if scope.knows(Key(_UNNAMED_LOSS)) else _UNNAMED_LOSS)
    if len(stated) != 1:
        reason = f"the page does not say that this is the gradient of {run.latex(key)}, with no factor left out"
        run.doubt(reason, covers_factor=True)
    return key


def arbitrary_function(run: Pass, key: Key, shape: Sequence[Expr], resolve: Resolve) -> Variable:
    cx, name = run.frame(key), run.latex(key)
    varied: tuple[Key, ...] = run.guesses.get("varied", key, ())
    is_loss = not shape and key.name not in run.roles.variables
    outputs = _stated_outputs(run) or _last_values(run, key, varied) if is_loss else []
    if outputs:
        arguments = [resolve(run, output).tensor for output in outputs]
        run.notes[f"{name} is any function of {', '.join(tensor.name for tensor in arguments)}"] = None
    else:
        arguments = _latest([resolve(run, other).tensor for other in varied])
        if len(varied) == 1 and "self-contained" in run.marks:  # a rule for any function, as for d(uv)/dx
            run.met.unspecified.add(name)
        else:  # between undefined names, a chain rule can count one path twice
            run.doubt(f"{name} is never defined", f"let {name} = …", covers_factor=not is_loss)
    entries = [cx.index("i", extent) for extent in shape]
    function = Unknown(name, tuple(arrays.as_array(arrays.whole(cx, tensor)) for tensor in arguments), tuple(entries))
    return Variable(define(name, entries, function), guessed=any(extent is not ONE for extent in shape))


def _stated_outputs(run: Pass) -> list[Key]:
    outputs = run.scope.outputs()
    mentions = [run.roles.mention(node) for node in outputs.names] if outputs else []
    if None in mentions:
        raise Unclear("the `output` directive does not list names")
    return [mention.key for mention in mentions if mention and mention.key not in run.open]


def _latest(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Those that none of the others is defined from."""
    earlier = {used for tensor in tensors for used in graph([tensor])[:-1]}
    return [tensor for tensor in dict.fromkeys(tensors) if tensor not in earlier]


def _last_values(run: Pass, loss: Key, varied: Sequence[Key]) -> list[Key]:
    scope = run.scope
    reaches = [[*filter(None, [scope.definition(key)]), *scope.downstream(key)] for key in varied]
    candidates = [fact for fact in reaches[0] if all(fact in reach for reach in reaches)]
    candidates = [fact for fact in candidates if fact.key.name != loss.name and not fact.derived and not fact.example]
    candidates = [fact for fact in candidates if loss not in fact.uses]
    candidates.sort(key=lambda fact: -fact.position)
    steps = [key.step for key in varied if key.step is not None]
    rules = [fact for fact in candidates if fact.key.step and fact.key.step.is_general]
    if rules and steps and (steps[0].letter or run.reading.steps or len(rules) == len(candidates)):
        return _top_of_window(run, _sinks(rules, by_step=True) or rules, steps[0])
    sinks = _sinks(candidates)
    named = [fact for fact in sinks if fact.key in varied]
    if len(sinks) > 1 and not named:
        run.doubt("the page does not say which value the loss depends on", f"output {run.latex(sinks[0].key)}")
    for last in (named or sinks)[:1]:
        later = (
            fact for reach in reaches for fact in reach if fact.position > last.position and fact not in reaches[0]
        )
        for fact in later:
            if fact.block != last.block and not fact.example:
                run.doubt(f"the loss may also depend on {run.latex(fact.key)}", f"output {run.latex(last.key)}")
    return [fact.key for fact in (named or sinks)[:1]]


def _sinks(candidates: Sequence[Definition], by_step: bool = False) -> list[Definition]:
    """The definitions that no other one uses. Among the rules of one layer, only uses within the layer count."""

    def feeds(fact: Definition, user: Definition) -> bool:
        if by_step:
            return Key(fact.key.name, user.key.step) in user.uses
        return any(map(fact.key.may_be, user.uses))

    return [fact for fact in candidates if not any(feeds(fact, user) for user in candidates if user is not fact)]


def _top_of_window(run: Pass, rules: Sequence[Definition], step: Step) -> list[Key]:
    """The values of the layer above the highest that the claim speaks of. Whatever follows is arbitrary."""
    _, high = run.guesses.get("window", step.letter, (0, 0))
    names = list(dict.fromkeys(rule.key.name for rule in rules))
    if length := dict(run.reading.steps).get("T"):  # a sequence of known length, whose loss may look at every step
        run.doubt("the loss of the sequence is never defined", "let L = …")
        return [Key(names[0], Step("", time)) for time in range(1, length.offset + 1)]
    if step.letter and not step.is_general:
        run.doubt(f"the loss is not defined from the values of layer {step.letter}")
        return [Key(name, Step(step.letter, high)) for name in names]
    if run.reading.choice("one step"):
        return [rule.key for rule in rules]
    if not any(rule.key.name in run.scope.upstream(rule) for rule in rules):  # no rule links one layer to the next
        return [Key(name, Step(step.letter, high)) for name in names]
    if any(name.symbol in run.roles.habits.timed for name in names):
        run.doubt("the loss may depend on every time step", f"output {run.latex(rules[0].key)}")
    return [Key(name, Step(step.letter, high + 1)) for name in names]
