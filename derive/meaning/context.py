"""The state of turning one claim, and the definitions behind it, into index notation.

Undeclared things are learnt from use, often after they were first needed. So a formula is read in passes: each
`Pass` starts afresh from the `Guesses` of the ones before, until a pass learns nothing new.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal, TypeVar, cast

from derive.calculus.affine import form
from derive.ir.build import ZERO, add, lift
from derive.ir.nodes import Array, Expr, Index, Tensor
from derive.ir.statements import Condition
from derive.latex.printer import to_latex
from derive.latex.syntax import Node
from derive.meaning.names import Key, Step
from derive.meaning.problems import Doubt, Problem, Unclear
from derive.meaning.readings import Option, Reading
from derive.meaning.scope import Definition, Scope
from derive.meaning.sizes import Firmness, Sizes, Turn, is_size

MAX_PASSES = 12
MAX_NODES = 40_000  # syntax nodes read in one pass, with every call of a function written out

Outcome = TypeVar("Outcome")
Topic = Literal["axes", "integer", "hidden", "unrolled", "limits", "varied", "window", "squared", "mode"]


@dataclass(slots=True, unsafe_hash=True)  # never changed, but not frozen, which would make it dearer to build
class Value:
    """An array, given by its entry. A vector is a column, and `None` is an axis of length one: a row is (None, j)."""

    body: Expr
    axes: tuple[Index | None, ...] = ()
    guess: Key | None = None  # set while it is an undeclared input whose number of axes is only a guess
    picked: int = 0  # how many leading axes of that input its subscripts have used up

    def __post_init__(self) -> None:
        while self.axes and self.axes[-1] is None:
            self.axes = self.axes[:-1]

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(filter(None, self.axes))


@dataclass(frozen=True)
class Running:
    """What an index letter stands for: a position counted from 0, which the author counts from `origin`."""

    position: Expr
    origin: Expr | None = None  # None: wherever the document starts to count


@dataclass(frozen=True)
class Variable:
    tensor: Tensor
    hidden: tuple[str, ...] = ()  # index letters that its definition leaves free; they are its first axes
    guessed: bool = False
    mask: Array | None = None  # 1 where the page gives it the value −∞; the tensor holds the rest


class Guesses:
    def __init__(self) -> None:
        self.sizes = Sizes()
        self.consulted: dict[tuple[Topic, Hashable], object] = {}  # what was asked for, with the answer
        self._known: dict[tuple[Topic, Hashable], object] = {}
        self._revisions = 0

    @property
    def version(self) -> int:
        return self._revisions + self.sizes.solved

    def get(self, topic: Topic, key: Hashable, default: Outcome) -> Outcome:
        self.consulted[topic, key] = self._known.get((topic, key))
        return cast(Outcome, self._known.get((topic, key), default))

    def learn(self, topic: Topic, key: Hashable, value: object) -> None:
        """It calls for another pass only if it was asked for."""
        if self._known.get((topic, key)) != value:
            self._known[topic, key] = value
            self._revisions += (topic, key) in self.consulted

    def widen(self, step: Step) -> None:
        """The window of a letter is the least and the greatest number that the claim adds to it."""
        low, high = cast(tuple[int, int], self._known.get(("window", step.letter), (step.offset, step.offset)))
        self.learn("window", step.letter, (min(low, step.offset), max(high, step.offset)))

    def copy(self) -> Guesses:
        other = copy(self)
        other.sizes, other.consulted, other._known = self.sizes.copy(), dict(self.consulted), dict(self._known)
        return other

    def bears_out(self, earlier: Guesses) -> bool:
        """Whether all that was read with the earlier guesses would be read the same way now."""
        same_answers = all(self._known.get(question) == answer for question, answer in earlier.consulted.items())
        return same_answers and self.sizes.leaves_alone(earlier.sizes)


Mark = Literal[
    "values",  # numbers given to names are put in, as a kernel needs them
    "numeral",  # the right side is a bare number
    "guessed shape",
    "vector as row",  # somewhere a vector is used without regard to its orientation
    "gradient layout",  # the meaning depends on how the derivative of a number by an array is laid out
    "jacobian layout",
    "jacobian",  # on the left side
    "jacobian factor",  # anywhere else
    "gradient name",  # such as dW, where the page does not say what it is the gradient of
    "varies",  # a derivative on the left side is not zero by construction
    "explicit sum",  # in a definition
    "implicit sum",
    "unrolled",  # a sum over layers or time steps was written out
    "no such step",
    "sigmoid",  # an undefined σ is taken for the logistic function
    "sigmoid on the right",
    "self-contained",  # the left side writes out what it differentiates, rather than naming it
]
LAYOUT_MARKS: set[Mark] = {"gradient layout", "jacobian layout"}


@dataclass
class Met:
    """What a pass came across that bears on the verdict."""

    marks: set[Mark] = field(default_factory=set)
    new_inputs: set[str] = field(default_factory=set)  # undefined names that only the right side uses
    helpers: set[Definition] = field(default_factory=set)  # definitions that only the right side uses
    steps: set[str] = field(default_factory=set)  # the letters that count layers or time in the claim itself
    cuts: set[str] = field(default_factory=set)  # those of them below which a rule was not unfolded
    unspecified: set[str] = field(default_factory=set)  # functions that may be defined in words
    activations: set[str] = field(default_factory=set)  # undeclared functions of one argument
    counting: set[str] = field(default_factory=set)  # factorials and binomials
    sets: set[tuple[str, str]] = field(default_factory=set)  # named sets that sums run over, each with its side
    unlinked: set[str] = field(default_factory=set)  # variables that the left side turned out not to depend on
    decimals: set[int] = field(default_factory=set)  # how many digits the numbers on the right side have


@dataclass
class Pass:
    scope: Scope
    reading: Reading
    guesses: Guesses
    lower: Callable[[Frame, Node], Value]
    variables: dict[Key, Variable] = field(default_factory=dict)
    keys: dict[Tensor, Key] = field(default_factory=dict)
    open: list[Key] = field(default_factory=list)  # the definitions that are being read
    used: dict[Definition, None] = field(default_factory=dict)
    conditions: list[Condition] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    options: dict[Hashable, tuple[Option, ...]] = field(default_factory=dict)  # the choices that were not taken
    notes: dict[str, None] = field(default_factory=dict)
    met: Met = field(default_factory=Met)
    postponed: list[tuple[tuple[Turn, int], Callable[[Guesses], None]]] = field(default_factory=list)
    nodes: int = 0
    side: Literal["left", "right"] = "left"  # of the claim, whose definitions are being read

    def __post_init__(self) -> None:
        self.roles, self.sizes, self.marks = self.scope.roles, self.guesses.sizes, self.met.marks

    def fork(self, guesses: Guesses) -> Pass:
        """A pass that goes on from here, and leaves this one as it is."""
        own: dict[str, Any] = {name: copy(part) for name, part in vars(self).items() if isinstance(part, dict | list)}
        met = Met(**{name: set(value) for name, value in vars(self.met).items()})
        return replace(self, guesses=guesses, met=met, **own)

    def latex(self, key: Key) -> str:
        return self.roles.habits.latex(key)

    def choose(self, key: Hashable, *notes: str) -> int:
        """One of several readings that the document leaves open. The first is the default."""
        number = self.reading.choice(key)
        if number is None:
            self.options[key] = tuple(Option(key, other) for other in range(1, len(notes)))
        self.notes[notes[number or 0]] = None
        return number or 0

    def prefers(self, key: Hashable, yes: str, no: str, likely: bool) -> bool:
        """A choice between two readings, of which either may be the default."""
        return likely != bool(self.choose(key, *((yes, no) if likely else (no, yes))))

    def suppose(self, key: Hashable, reason: str, directive: str = "") -> bool:
        """Whether to grant what the document may say in words. A step that needs it is unchecked, not wrong."""
        if self.reading.choice(key) is None:
            self.options[key] = (Option(key, 1, Doubt(reason, directive)),)
        return bool(self.reading.choice(key))

    def doubt(self, reason: str, directive: str = "", covers_factor: bool = False) -> None:
        self.doubts.append(Doubt(reason, directive, covers_factor))

    def unsure(self, reason: str, directive: str = "") -> None:
        """A doubt about what a formula computes. No kernel is built on one."""
        if "values" in self.marks:
            raise Unclear(reason, directive)
        self.doubt(reason, directive)

    def frame(self, owner: Hashable, steps: Mapping[str, Step] | None = None) -> Frame:
        return Frame(self, owner, steps={**dict(self.reading.steps), **(steps or {})})

    def postpone(self, turn: Turn, settle: Callable[[Guesses], None], reach: Expr = ZERO) -> None:
        """Within one turn, whatever reaches furthest comes first."""
        self.postponed.append(((turn, -int(form(reach).get((), 0))), settle))

    def settle_sizes(self, up_to: Turn = Turn.LAST) -> None:
        due = sorted((item for item in self.postponed if item[0][0] <= up_to), key=lambda item: item[0])
        self.postponed = [item for item in self.postponed if item[0][0] > up_to]
        for _, settle in due:
            settle(self.guesses)


@dataclass(slots=True)  # not frozen, which would make each of the many copies several times dearer
class Frame:
    """What the letters mean inside one claim or one definition."""

    run: Pass
    owner: Hashable  # the key of the definition, or a name for the claim
    steps: Mapping[str, Step]
    indices: Mapping[str, Running] = field(default_factory=dict)
    arguments: Mapping[Node, Value] = field(default_factory=dict)  # of the function whose body is being read
    free: dict[str, Index] = field(default_factory=dict)  # index letters that nothing binds; shared by inner frames
    serials: Iterator[int] = field(default_factory=count)
    side: Literal["left", "right", "definition"] = "definition"
    wants_scalar: bool = False  # an unspecified function of an array gives one number here
    counts: bool = False  # inside a subscript, a limit or a shape, where every name is an integer

    def value(self, node: Node) -> Value:
        self.run.nodes += 1
        if self.run.nodes > MAX_NODES:
            raise Unclear(f"with its definitions written out, the formula has more than {MAX_NODES} parts")
        return self.run.lower(self, node)

    def scalar(self, node: Node) -> Expr:
        value = self.value(node)
        if value.axes:
            raise Unclear(f"`{to_latex(node)}` is an array where a number is needed")
        return value.body

    def integer(self, node: Node) -> Expr:
        return self.run.sizes.resolved(self.counting().scalar(node))

    def size(self, node: Node) -> Expr:
        size = self.integer(node)
        if not is_size(size):
            raise Unclear(f"`{to_latex(node)}` is not read as a size")
        return size

    def index(self, name: str, extent: Expr) -> Index:
        return Index(name, self.run.sizes.resolved(extent), next(self.serials))

    def open_index(self, name: str, site: Hashable) -> Index:
        """An index whose extent its use will tell."""
        return self.index(name, self.run.sizes.unknown((self.owner, self.side, site, name), name, Firmness.INDEX))

    def running(self, letter: str) -> Running | None:
        return self.indices.get(letter) or (Running(self.free[letter]) if letter in self.free else None)

    def free_index(self, letter: str) -> Running:
        if (running := self.running(letter)) is None:
            self.free[letter] = self.open_index(letter, "free")
        return running or Running(self.free[letter])

    def counting(self) -> Frame:
        return self if self.counts else self._inner(self.steps, self.indices, self.wants_scalar, True)

    def wanting_scalar(self, wants: bool) -> Frame:
        return self if wants == self.wants_scalar else self._inner(self.steps, self.indices, wants, self.counts)

    def binding(self, indices: Mapping[str, Running]) -> Frame:
        steps = {letter: step for letter, step in self.steps.items() if letter not in indices}
        return self._inner(steps, {**self.indices, **indices}, self.wants_scalar, self.counts)

    def _inner(self, steps: Mapping[str, Step], indices: Mapping[str, Running], scalar: bool, counts: bool) -> Frame:
        """Several times faster than `replace`."""
        shared = self.arguments, self.free, self.serials, self.side
        return Frame(self.run, self.owner, steps, indices, *shared, scalar, counts)

    def first_index(self, likely: int = 0) -> Expr:
        """Where the document starts to count entries."""
        starts = self.run.roles.first_indices
        if len(starts) == 1:
            return lift(starts[0])
        likely = self.run.guesses.get("mode", "first index", likely)
        self.run.guesses.learn("mode", "first index", likely)
        order = (likely, 1 - likely)
        return lift(order[self.run.choose("first index", *(f"entries count from {start}" for start in order))])

    def count_of(self, running: Running) -> Expr:
        return add(running.position, running.origin or self.first_index())


def in_passes(
    start: Callable[[Guesses], Pass], read: Callable[[Pass], Outcome], guesses: Guesses | None = None
) -> tuple[Pass, Outcome | Problem]:
    """Read until nothing more is learnt. A problem counts only if it is still there then."""
    guesses = guesses or Guesses()
    for _ in range(MAX_PASSES):
        run, version = start(guesses), guesses.version
        outcome: Outcome | Problem
        try:
            outcome = read(run)
        except Problem as problem:
            outcome = problem
        except RecursionError:
            return run, Unclear("its definitions are nested too deeply")
        if guesses.version == version:
            return run, outcome
    return run, Unclear("the shapes of its names cannot be worked out")
