"""The body of one kernel as Python loops, with each equation above its lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import cast

from codegen.fused.fusion import Loop, is_time, leaves
from codegen.fused.joining import as_one, shared_as_one
from codegen.fused.nests import NEUTRAL, Nest
from codegen.fused.program import Run
from codegen.lowering.graph import equation_comment
from codegen.names import Names
from codegen.passes.graphs import upright
from codegen.printing.code import INDENT, WIDTH, Code, binary, comment
from codegen.printing.nests import joined, nest_lines
from codegen.printing.numbers import Numbers
from codegen.printing.sites import Frame, Place, Site
from derive.calculus.affine import tidy
from derive.ir.build import ONE, ZERO, add, call, mul, sub
from derive.ir.names import python_name
from derive.ir.nodes import Expr, Guard, Index, Size, Tensor

STRIP = 8192  # terms that are summed in the dtype of the arrays, before the sum goes on in float64

Header = tuple[list[str], Place, Sequence[Loop | Nest]]  # a `for` and any lines that follow from it, and its body


class Loops:
    def __init__(self, run: Run, numbers: Numbers, names: Names) -> None:
        self._run, self._names = run, names
        self.frame = Frame(run, numbers, names.of("real", "real"), *map(self._symbol, ("start", "stop", "block")))
        self._explained: set[Tensor] = set()
        self._outer = shared_as_one(run.kernel, run.storage.writes)

    @property
    def rows(self) -> Expr:
        """The length of the range that threads share."""
        if (nest := self._run.kernel.nests[0]).picks_rows:
            return nest.target.tensor.shape[0]
        first = [index.extent for index in self._run.kernel.shared.values()][:1]
        return mul(*([loop.extent for loop in self._outer] or first))

    def lines(self) -> list[str]:
        return list(self._body(self._run.kernel.body, Place()))

    def _symbol(self, wish: str) -> Size:
        symbol = Size(f"#{wish}")
        self._names.of(symbol, upright(wish))
        return symbol

    def _body(self, items: Sequence[Loop | Nest], place: Place) -> Iterator[str]:
        width = WIDTH - len(INDENT) * place.depth
        for item in items:
            if isinstance(item, Loop) and isinstance(nest := item.body[0], Nest) and nest.picks_rows:
                yield from self._if_own_row(item, Site(self.frame, place, nest))
            elif isinstance(item, Loop):
                yield from self._loop(item, place)
            else:
                yield from (*self._equation(item, width), *nest_lines(Site(self.frame, place, item), width))

    def _if_own_row(self, loop: Loop, site: Site) -> Iterator[str]:
        start, stop = map(self.frame.text, (self.frame.start, self.frame.stop))
        yield f"if {start} <= {site.scalars.whole(site.target.at[0]).text} < {stop}:"
        yield from (INDENT + line for line in self._loop(loop, replace(site.place, depth=site.place.depth + 1)))

    def _equation(self, nest: Nest, width: int) -> list[str]:
        """Above the first line that does more than to clear the target."""
        equation, spelled = nest.equation, self._run.spelled
        goes_on = any(other is not nest and other.equation is equation for other in self._run.kernel.nests)
        if not equation or equation in self._explained or (nest.is_fill and goes_on):
            return []
        self._explained.add(equation)
        return comment(equation_comment(equation, {**spelled, equation: spelled[nest.target.tensor]}), width)

    def _loop(self, loop: Loop, place: Place) -> Iterator[str]:
        if loop not in self._outer and len(loops := as_one(self._run.kernel, loop)) > 1:
            return self._by_entries(loops, place)
        is_innermost = not any(isinstance(item, Loop) for item in loop.body)
        sums = self._sums(loop, place, is_innermost)
        is_long = is_innermost and self._run.kernel.is_shared(loop) and not place.block
        if is_long and any(not nest.target.at for nest in sums):
            return self._loop(Loop(loop.indices, (loop,), in_blocks=True), place)
        lines, inner, body = self._header(loop, place.deeper(sums))
        return self._summing(sums, is_innermost, place, lines[0], [*lines[1:], *self._body(body, inner)])

    def _summing(
        self, sums: Mapping[Nest, str], is_innermost: bool, place: Place, header: str, body: Iterable[str]
    ) -> Iterator[str]:
        """A loop, between the lines that start its sums and those that hand them on."""
        for nest, name in sums.items():
            neutral = self.frame.numbers.real(NEUTRAL[nest.join]).text
            yield f"{name} = {self.frame.real if is_innermost else 'np.float64'}({neutral})"
        yield from (header, *(INDENT + line for line in body))
        for nest, name in sums.items():
            site = Site(self.frame, place, nest)
            yield joined(place.sums.get(nest) or site.scalars.place(site.target, ()).text, nest.join, name)

    def _sums(self, loop: Loop, place: Place, is_innermost: bool) -> dict[Nest, str]:
        """A sum whose entry stays the same throughout the loop is kept in a variable."""
        sums = {}
        for nest, _ in leaves(loop.body):
            tensor = nest.target.tensor
            if nest.join == "set" or nest.matrices or loop.indices[nest] in nest.target.free:
                continue
            if self._run.bounds.of(nest.target) or self.frame.is_variable(tensor):
                continue
            if is_innermost or (not tensor.shape and nest not in place.sums):
                name = f"{self._run.spelled[tensor].rstrip('_')}_{'part' if is_innermost else 'total'}"
                sums[nest] = self._names.of((nest, is_innermost), upright(name))
        return sums

    def _header(self, loop: Loop, place: Place) -> Header:
        nest, index = next(iter(loop.indices.items()))
        ends = Site(self.frame, place, nest).ends(index)
        if loop.in_blocks:
            return self._by_blocks(loop, ends, place)
        if loop in self._outer:
            return self._by_rows(ends, place)
        place = self._within(loop, place)
        backwards = any(i is n.time and n.recurrence and n.recurrence.backwards for n, i in loop.indices.items())
        if len(loop.body) == 1 and loop.body[0] is nest and not is_time(loop.indices):
            for condition in map(Site(self.frame, place, nest).here, nest.guards):
                if narrower := self._run.bounds.narrowed(place.variables[loop], ends, condition):
                    ends, place = narrower, replace(place, known=(*place.known, cast(Guard, condition)))
        span = (tidy(sub(index.extent, 1)), sub(0, 1), sub(0, 1)) if backwards else ends
        return [self._for(place.variables[loop], *span)], place, loop.body

    def _by_blocks(self, loop: Loop, ends: tuple[Expr, Expr], place: Place) -> Header:
        text, letter = self.frame.text, python_name(next(iter(loop.indices.values())).name).rstrip("_")
        first, last = self._symbol(f"{letter}_start"), self._symbol(f"{letter}_stop")
        has_scratch = any(loop in loops.values() for loops in self._run.storage.local.values())
        step = self.frame.block if has_scratch else mul(STRIP)
        lines = [self._for(first, *ends, step), f"{text(last)} = min({text(first)} + {text(step)}, {text(ends[1])})"]
        return lines, replace(place, block=(loop, first, last)), loop.body

    def _by_rows(self, ends: tuple[Expr, Expr], place: Place) -> Header:
        row, whole = self._symbol("row"), self.frame.numbers.whole
        lines = [self._for(row, *ends)]
        for at, loop in enumerate(self._outer):
            place, stride = self._within(loop, place), mul(*(other.extent for other in self._outer[at + 1 :]))
            code: Code = whole(row) if stride is ONE else binary(whole(row), "//", whole(stride))
            code = binary(code, "%", whole(loop.extent)) if at else code
            lines.append(f"{whole(place.variables[loop]).text} = {code.text}")
        return lines, place, self._outer[-1].body

    def _by_entries(self, loops: Sequence[Loop], place: Place) -> Iterator[str]:
        """The loops as one. A sum over them all is taken in strips, to keep its digits."""
        nest, index = next(iter(loops[0].indices.items()))
        extents, entry = [loop.extent for loop in loops[1:]], Index("entry", loops[-1].extent)
        start, stop = (mul(end, *extents) for end in Site(self.frame, place, nest).ends(index))
        self.frame.numbers.spell(entry, self.frame.text(self._symbol("entry")))

        def entries(place: Place, *span: Expr) -> Iterator[str]:
            sums = self._sums(loops[-1], place, is_innermost=True)
            variables = {**place.variables, **dict.fromkeys(loops, ZERO), loops[-1]: entry}
            body = self._body(loops[-1].body, replace(place.deeper(sums), variables=variables, is_flat=True))
            return self._summing(sums, True, place, self._for(entry, *span), body)

        if all(index in nest.target.free for nest, index in loops[0].indices.items()):
            return entries(place, start, stop)
        strip, sums = self._symbol("strip"), self._sums(loops[0], place, is_innermost=False)
        body = entries(place.deeper(sums), strip, call("min", add(strip, STRIP), stop))
        return self._summing(sums, False, place, self._for(strip, start, stop, mul(STRIP)), body)

    def _for(self, variable: Expr, *span: Expr) -> str:
        numbers = span[1:] if len(span) == 2 and span[0] is ZERO else span
        return f"for {self.frame.text(variable)} in range({', '.join(map(self.frame.text, numbers))}):"

    def _within(self, loop: Loop, place: Place) -> Place:
        letter, taken = next(iter(loop.indices.values())).name, list(map(self.frame.text, place.variables.values()))
        name = next(name for n in count() if (name := self._names.of((letter, n), letter)) not in taken)
        self.frame.numbers.spell(variable := Index(name, loop.extent), name)
        return replace(place, variables={**place.variables, loop: variable})
