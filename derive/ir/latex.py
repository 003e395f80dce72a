"""Index notation as LaTeX, in spellings that our own reader understands."""

from __future__ import annotations

import re
import string
from collections.abc import Collection, Iterable, Sequence

from derive.ir.build import add, call, mul, total
from derive.ir.names import gradient_name, gradient_parts
from derive.ir.nodes import (
    Array,
    Call,
    Derivative,
    Det,
    Expr,
    Guard,
    Index,
    Inverse,
    Pi,
    Reduce,
    Ref,
    Size,
    Sum,
    Unknown,
)
from derive.ir.printing import HALF, Binding, Printed, Printer, along_axes, whole_tensor
from derive.ir.validate import is_integer

RELATIONS = {"==": "=", "!=": r"\neq", "<": "<", "<=": r"\le", ">": ">", ">=": r"\ge"}
RAISED_BY_NAME = ("sin", "cos", "tan", "sinh", "cosh", "tanh")  # as in tanh²(x)
COMMANDS = {
    **{name: "\\" + name for name in (*RAISED_BY_NAME, "exp", "log", "max", "min", "det")},
    "asin": r"\arcsin",
    "acos": r"\arccos",
    "atan": r"\arctan",
}
FENCES = {"abs": (r"\left|", r"\right|"), "floor": (r"\left\lfloor", r"\right\rfloor")}

_TALL = re.compile(r"\\(frac|sum|prod|left)")


def latex(expression: Expr) -> str:
    return LatexPrinter(expression.free).show(expression)


class LatexPrinter(Printer):
    """The limits of a sum start at `first_index`. `taken` holds the names that mean something else on the page."""

    def __init__(self, free: Iterable[Index], first_index: int = 0, taken: Collection[str] = ()) -> None:
        self.first_index = first_index
        self.taken = taken
        super().__init__(free)

    def letter(self, name: str, clashes: int) -> str:
        return name + "'" * clashes

    def bracket(self, text: str) -> str:
        return rf"\left( {text} \right)" if _TALL.search(text) else f"({text})"

    def product(self, factors: Sequence[str]) -> str:
        line = factors[0]
        for factor in factors[1:]:
            if factor[0] in string.digits or (line[-1].isdigit() and factor.startswith(r"\frac")):
                line += rf" \cdot {factor}"
            else:
                line += factor if line.isdigit() and factor in self.letters.values() else f" {factor}"
        return line

    def quotient(self, above: Sequence[Expr], below: Sequence[Expr]) -> Printed:
        return Printed(rf"\frac{{{self.factors(above).text}}}{{{self.show(mul(*below))}}}", Binding.PRODUCT)

    def power(self, base: Expr, exponent: Expr) -> Printed:
        if exponent is HALF:
            return Printed(rf"\sqrt{{{self.show(base)}}}", Binding.POWER)
        raised = re.sub(r"^\\frac\{(\d+)\}\{(\d+)\}$", r"\1/\2", self.show(exponent))
        if isinstance(base, Call) and base.function in RAISED_BY_NAME and raised.isdigit():
            name = f"{COMMANDS[base.function]}^{{{raised}}}"
            return Printed(name + self.bracket(self.show(base.args[0])), Binding.POWER)
        return Printed(f"{self.show(base, Binding.ATOM)}^{{{raised}}}", Binding.POWER)

    def relation(self, sign: str) -> str:
        return RELATIONS[sign]

    def indicator(self, comparison: str) -> str:
        return rf"\mathbb{{1}}[{comparison}]"

    def function(self, name: str, arguments: Iterable[Expr]) -> Printed:
        command = COMMANDS.get(name, rf"\operatorname{{{name}}}")
        return Printed(command + self.bracket(", ".join(map(self.show, arguments))), Binding.POWER)

    def primary(self, node: Expr) -> Printed:
        match node:
            case Pi():
                return Printed(r"\pi")
            case Size():
                return self._entry(node.name, ())
            case Ref():
                return self._entry(node.tensor.name, node.at)
            case Call(function=function) if function in FENCES:
                return Printed(f" {self.show(node.args[0])} ".join(FENCES[function]))
            case Call():
                return self.function(node.function, node.args)
            case Guard():
                return self._guard(node)
            case Sum():
                return self._reduction(r"\sum", node, ())
            case Reduce(op="logsumexp"):
                return self.printed(call("log", total(node.indices, mul(*node.guards, call("exp", node.body)))))
            case Reduce():
                return self._reduction(r"\max" if node.op == "max" else r"\prod", node, node.guards)
            case Array():
                return self._array(node)
            case Det():
                return self.function("det", node.children)
            case Inverse():
                inverse = self.bracket(self.show(node.matrix, Binding.ATOM) + "^{-1}")
                return Printed(inverse + self.subscripts((node.row, node.column)))
            case Unknown():
                return self._unknown(node)
            case Derivative(body=Ref() as entry) if not gradient_parts(entry.tensor.name):
                return Printed(gradient_name(self.show(entry), self.show(node.by)), Binding.PRODUCT)
            case Derivative():
                operator = rf"\frac{{\partial}}{{\partial {self.show(node.by)}}}"
                return Printed(f"{operator} {self.bracket(self.show(node.body))}", Binding.OPEN)
        raise TypeError(f"no rule to print {type(node).__name__}")

    def _entry(self, name: str, at: Sequence[Expr]) -> Printed:
        """A gradient's subscripts go on its denominator, and a name with a subscript of its own is bracketed."""
        if parts := gradient_parts(name):
            return Printed(gradient_name(parts[0], self._entry(parts[1], at).text), Binding.PRODUCT)
        if at and "_" in name.replace(r"\_", ""):
            return Printed(f"({name}){self.subscripts(at)}")
        return Printed(name + self.subscripts(at), Binding.POWER if "^" in name or "'" in name else Binding.ATOM)

    def subscripts(self, at: Sequence[Expr]) -> str:
        entries = [re.sub(r" ([-+]) ", r"\1", self.show(entry)) for entry in at]
        letters = all(len(entry) == 1 and entry.isalpha() for entry in entries)
        may_be_word = len(entries) > 2 and "".join(entries) not in string.ascii_lowercase  # as m, i and n would be
        joined = ("" if letters and not may_be_word else ",").join(entries)
        return "" if not at else f"_{joined}" if len(joined) == 1 else f"_{{{joined}}}"

    def _guard(self, node: Guard) -> Printed:
        if node.op == "==" and all(map(is_integer, node.children)) and r"\delta" not in self.taken:
            return Printed(r"\delta" + self.subscripts(node.children))
        return Printed(self.indicator(self.comparison(node)), Binding.POWER)

    def _reduction(self, command: str, node: Sum | Reduce, guards: Sequence[Expr]) -> Printed:
        """An index needs limits unless it runs along a whole axis of some tensor in the body."""
        whole = [index for index in node.indices if index in along_axes(node.body)]
        with self.binding(node.indices):
            conditions = list(map(self.comparison, guards))
            ranges = [(",".join(map(self.show, whole)), "")] if whole else []
            ranges += [self._range(command, index) for index in node.indices if index not in whole]
            if conditions:
                ranges[-1] = (rf"{ranges[-1][0]} \,:\, {', '.join(conditions)}", ranges[-1][1])
            operators = " ".join(f"{command}_{{{below}}}{above}" for below, above in ranges)
            return Printed(f"{operators} {self.show(node.body, Binding.OPEN)}", Binding.OPEN)

    def _range(self, command: str, index: Index) -> tuple[str, str]:
        last = self.show(add(index.extent, self.first_index - 1))
        if command == r"\max":
            return rf"{self.first_index} \le {self.show(index)} \le {last}", ""
        return f"{self.show(index)}={self.first_index}", f"^{{{last}}}"

    def _array(self, node: Array) -> Printed:
        if simpler := whole_tensor(node):
            return self.printed(simpler)
        with self.binding(node.indices):
            return Printed(rf"\left[ {self.show(node.body)} \right]{self.subscripts(node.indices)}")

    def _unknown(self, node: Unknown) -> Printed:
        name = self._entry(node.name, node.at).text
        if len(node.args) == 1 and not node.args[0].indices:
            name = (f"{{{name}}}" if node.by and "^" in name else name) + "'" * len(node.by)
        else:
            slots = (",".join((str(position + 1), *map(self.show, at))) for position, at in node.by)
            name = "".join(rf"\partial_{{{slot}}} " for slot in slots) + name
        return Printed(name + self.bracket(", ".join(map(self.show, node.args))), Binding.POWER)
