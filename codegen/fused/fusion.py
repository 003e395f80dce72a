"""Puts nests under common loops: first into kernels, whose rows threads share, and then loop by loop within each.

Two nests can share a loop if whatever one writes and the other reads is, at each step, the same slice. Groups are
joined along their largest common arrays first, as long as that holds and no other group must run in between.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from codegen.costs import Costs
from codegen.fused.nests import Nest, axes_along, is_short
from codegen.sizes import affine, equal
from derive.calculus.affine import tidy
from derive.ir.build import sub
from derive.ir.nodes import Const, Expr, Index, Ref, Tensor
from derive.ir.walk import substitute

Choice = Mapping[Nest, Index]  # the index of each nest that a common loop runs over

LEAST_SIDE = 64  # of a matrix product that runs near full speed


@dataclass(frozen=True, eq=False)
class Loop:
    indices: Choice
    body: tuple[Loop | Nest, ...]
    in_blocks: bool = False  # each step is a range of the index, which the loops and products within then run over

    @property
    def extent(self) -> Expr:
        return next(iter(self.indices.values())).extent


@dataclass(frozen=True, eq=False)
class Kernel:
    """A nest that picks rows has one to itself. Threads then share the rows of the table, and need no copies of it."""

    nests: tuple[Nest, ...]
    shared: Choice  # the index whose range is shared among threads; empty if there is none
    body: tuple[Loop | Nest, ...]

    @property
    def is_serial(self) -> bool:
        return not (self.shared or self.nests[0].by_numpy or self.nests[0].picks_rows)

    def is_shared(self, loop: Loop) -> bool:
        return all(self.shared.get(nest) is index for nest, index in loop.indices.items())


@dataclass(frozen=True, eq=False)
class _Group:
    nests: tuple[Nest, ...]
    choices: tuple[Choice, ...]


Path = tuple[Loop, ...]


def leaves(body: Sequence[Loop | Nest], path: Path = ()) -> Iterator[tuple[Nest, Path]]:
    for item in body:
        yield from leaves(item.body, (*path, item)) if isinstance(item, Loop) else [(item, path)]


def common_axis(tensor: Tensor, choice: Choice) -> int | None:
    """The axis along which every access of these nests to the tensor follows the loop."""
    found = [axes_along(each, choice[nest]) for nest in choice for each in nest.accesses if each.tensor is tensor]
    return min(set.intersection(*found), default=None)


def is_time(choice: Choice) -> bool:
    return any(index is nest.time for nest, index in choice.items())


def repeated(choice: Choice) -> list[Tensor]:
    """The operands of matrix products that each thread must read in full."""
    sides = ((side, choice[n]) for n in choice if n.matrices for side in (n.matrices.left, n.matrices.right))
    return list(dict.fromkeys(side.tensor for side, index in sides if index not in side.free))


def totals(choice: Choice) -> list[Tensor]:
    """The tensors to which every step of the loop contributes."""
    return [t for t in dict.fromkeys(nest.target.tensor for nest in choice) if common_axis(t, choice) is None]


def kernels_of(nests: Sequence[Nest], is_passing: Callable[[Tensor], bool], costs: Costs) -> list[Kernel]:
    """A matrix product keeps its own kernel, with what finishes its result, unless an operand is never kept whole."""

    def is_worthwhile(first: Nest, second: Nest, tensor: Tensor) -> bool:
        is_written = first.target.tensor is tensor
        if first.by_numpy or second.by_numpy or (first.recurrence and second.recurrence):
            return False
        if second.matrices:
            return is_written and (second.target.tensor is tensor or is_passing(tensor))
        return is_written or (not first.matrices and len(tensor.shape) >= min(len(first.indices), len(second.indices)))

    def is_good(choice: Choice) -> bool:
        if any(nest.recurrence for nest in choice):
            return all(nest.recurrence or not nest.matrices for nest in choice)
        return all(nest.matrices or _is_outer(index, nest.indices) for nest, index in choice.items())

    def cost(choice: Choice) -> tuple[bool, float]:
        tensors = (*totals(choice), *totals(choice), *repeated(choice))
        return any(map(is_short, choice.values())), sum(costs.entries(tensor.shape) for tensor in tensors)

    def start(members: Sequence[Nest]) -> _Group:
        if members[0].by_numpy or members[0].picks_rows:
            return _Group(tuple(members), ())
        choices: list[Choice] = [{}]
        for nest in members:
            choices = _joined(choices, [{nest: index} for index in nest.indices if index is not nest.time])
        return _Group(tuple(members), tuple(choices) or _in_time(members))

    kernels: list[Kernel] = []
    for group in _grouped(list(map(start, _by_recurrence(nests))), nests, is_worthwhile, is_good, costs):
        best = min(filter(is_good, group.choices), key=cost, default={})
        members, shared = group.nests, {} if is_time(best) else best
        if Kernel(members, shared, ()).is_serial and kernels and kernels[-1].is_serial:
            members = (*kernels.pop().nests, *members)
        body = members if members[0].by_numpy else _Level({n: n.indices for n in members}, shared, costs).body()
        kernels.append(Kernel(members, shared, body))
    return kernels


@dataclass(frozen=True)
class _Level:
    """The nests within some loops, each with the indices that it has left."""

    left: Mapping[Nest, tuple[Index, ...]]
    shared: Choice
    costs: Costs
    in_block: bool = False

    def body(self) -> tuple[Loop | Nest, ...]:
        nests = list(self.left)
        groups = [self._start(members) for members in _by_recurrence(nests, self._awaits_time)]
        return tuple(map(self._item, _grouped(groups, nests, self._is_worthwhile, self._is_good, self.costs)))

    def _awaits_time(self, nest: Nest) -> bool:
        return nest.time in self.left[nest]

    def _start(self, members: Sequence[Nest]) -> _Group:
        nest = members[0]
        if self._awaits_time(nest):
            return _Group(tuple(members), _in_time(members))
        return _Group((nest,), tuple({nest: index} for index in self.left[nest]))

    def _is_worthwhile(self, first: Nest, second: Nest, tensor: Tensor) -> bool:
        return not (self._awaits_time(first) and self._awaits_time(second))

    def _is_good(self, choice: Choice) -> bool:
        if len({nest.recurrence for nest in choice if self._awaits_time(nest)}) > 1:
            return False
        if self._needs_blocks(choice) and (self.in_block or is_time(choice)):
            return False
        if self._spoils_vectors(choice):
            return False
        # Whatever meets a nest whose rows are shared must be over the same rows, or have none of its own.
        if len({index is self.shared.get(nest) for nest, index in choice.items()}) > 1:
            return False
        return all(
            (index in nest.target.free or nest.join != "set" or index is self.shared.get(nest))
            if nest.matrices
            else _is_outer(index, self.left[nest])
            for nest, index in choice.items()
        ) or is_time(choice)

    def _spoils_vectors(self, choice: Choice) -> bool:
        """Whether a nest could not narrow its last loop to its guards, as a fill needs the whole range, or two steps
        would add into one entry, or a function would be taken of single numbers, between longer loops, at each step
        of a recurrence."""
        innermost = [] if is_time(choice) else [nest for nest in choice if len(self.left[nest]) == 1]
        if any(nest.guards for nest in innermost) and any(nest.is_fill for nest in innermost):
            return True
        if any(_meet_later(first, second, choice) for first, second in combinations(innermost, 2)):
            return True
        if not any(nest.recurrence for nest in choice):
            return False
        return len(innermost) < len(choice) and any(nest.calls for nest in innermost)

    def _needs_blocks(self, choice: Choice) -> bool:
        """Whether a step of the loop would leave some product with few rows, columns or terms."""
        roles = ((role, n) for n in choice if n.matrices for role in n.matrices.roles if choice[n] in role)
        rests = ([i for i in role if i in self.left[nest] and i is not choice[nest]] for role, nest in roles)
        return any(self.costs.volume(rest) < LEAST_SIDE for rest in rests)

    def _item(self, group: _Group) -> Loop | Nest:
        choices = list(filter(self._is_good, group.choices))
        if len(group.nests) == 1 and (matrices := group.nests[0].matrices):
            choices = [choice for choice in group.choices if choice[group.nests[0]] not in matrices.indices]
        if not choices:
            return group.nests[0]
        choice = min(choices, key=lambda choice: any(i is not self.shared.get(n) for n, i in choice.items()))
        choice = {nest: choice[nest] for nest in group.nests}
        in_blocks = self._needs_blocks(choice)
        left = {n: tuple(i for i in self.left[n] if in_blocks or i is not choice[n]) for n in choice}
        return Loop(choice, _Level(left, self.shared, self.costs, self.in_block or in_blocks).body(), in_blocks)


def _meet_later(first: Nest, second: Nest, choice: Choice) -> bool:
    """Whether one adds into an entry that the other reaches at another step, as y[2i] and y[2i + 2] do."""
    if first.target.tensor is not second.target.tensor or not first.target.at:
        return False
    here, there = first.target.at[-1], substitute(second.target.at[-1], {choice[second]: choice[first]})
    line, gap = affine(here), tidy(sub(here, there))
    stride = line.strides.get(choice[first]) if line else None
    return isinstance(gap, Const) and isinstance(stride, Const) and gap.value != 0 and gap.value % stride.value == 0


def _is_outer(index: Index, indices: Sequence[Index]) -> bool:
    return len(indices) == 1 or index is not indices[-1]


def _by_recurrence(
    nests: Sequence[Nest], counts: Callable[[Nest], object] = lambda nest: nest.time
) -> list[list[Nest]]:
    groups: dict[object, list[Nest]] = {}
    for nest in nests:
        groups.setdefault(nest.recurrence if counts(nest) else nest, []).append(nest)
    return list(groups.values())


def _in_time(nests: Sequence[Nest]) -> tuple[Choice, ...]:
    choice = {nest: nest.time for nest in nests if nest.time}
    return (choice,) if choice else ()


def _joined(first: Sequence[Choice], second: Sequence[Choice]) -> list[Choice]:
    return [{**a, **b} for a in first for b in second if _is_legal(a, b)]


def _is_legal(first: Choice, second: Choice) -> bool:
    """Nests may add into any entry of a tensor that is neither read nor set in the loop."""
    if not first:
        return True
    if not equal(next(iter(first.values())).extent, next(iter(second.values())).extent):
        return False
    both = {**first, **second}
    read = {each.tensor for nest in both for each in nest.reads}
    assigned = {nest.target.tensor for nest in both if nest.join == "set"}
    touched = [{each.tensor for nest in side for each in nest.accesses} for side in (first, second)]
    ordered = touched[0] & touched[1] & {nest.target.tensor for nest in both} & (read | assigned)
    return all(common_axis(tensor, both) is not None for tensor in ordered)


def _grouped(
    groups: Collection[_Group],
    order: Sequence[Nest],
    is_worthwhile: Callable[[Nest, Nest, Tensor], bool],
    is_good: Callable[[Choice], bool],
    costs: Costs,
) -> list[_Group]:
    """The joined groups, in an order in which they can run."""
    home = {nest: group for group in groups for nest in group.nests}
    after = {second: [first for first in order[:at] if _depends(first, second)] for at, second in enumerate(order)}

    def needs(group: _Group) -> list[_Group]:
        return [home[first] for nest in group.nests for first in after[nest] if home[first] is not group]

    def is_apart(first: _Group, second: _Group) -> bool:
        seen, waiting = (
            set(),
            [each for group in (first, second) for each in needs(group) if each not in (first, second)],
        )
        while waiting:
            if (group := waiting.pop()) not in seen:
                seen.add(group)
                waiting += needs(group)
        return first in seen or second in seen

    links = [link for link in _links(order, costs) if is_worthwhile(link[0], link[1], link[2].tensor)]
    tried: set[tuple[_Group, _Group, Ref, Ref]] = set()
    while True:
        for a, b, here, there in links:
            first, second = home[a], home[b]
            if first is second or (first, second, here, there) in tried or is_apart(first, second):
                continue
            tried.add((first, second, here, there))
            choices = [
                choice
                for choice in _joined(first.choices, second.choices)
                if any(choice[a] in x.free and choice[b] in y.free for x, y in zip(here.at, there.at, strict=True))
            ]
            if any(map(is_good, choices)):
                joined = _Group(tuple(nest for nest in order if home[nest] in (first, second)), tuple(choices))
                home |= dict.fromkeys(joined.nests, joined)
                break
        else:
            break
    result: dict[_Group, None] = {}

    def place(group: _Group) -> None:
        if group not in result:
            for each in needs(group):
                place(each)
            result[group] = None

    for nest in sorted(order, key=lambda nest: nest.is_fill):
        place(home[nest])
    return list(result)


def _depends(first: Nest, second: Nest) -> bool:
    written, overwritten = first.target.tensor, second.target.tensor
    return any(each.tensor is written for each in second.accesses) or any(r.tensor is overwritten for r in first.reads)


def _links(nests: Sequence[Nest], costs: Costs) -> list[tuple[Nest, Nest, Ref, Ref]]:
    """Pairs of accesses to one tensor. Those that spare most memory traffic come first, and fills last."""
    links = [
        (first, second, here, there)
        for first, second in combinations(nests, 2)
        for here in first.accesses
        for there in second.accesses
        if here.tensor is there.tensor and here.at
    ]

    def rank(link: tuple[Nest, Nest, Ref, Ref]) -> tuple[bool, bool, int, float]:
        first, _, here, _ = link
        return first.is_fill, here is not first.target, -len(here.at), -costs.entries(here.tensor.shape)

    return sorted(links, key=rank)
