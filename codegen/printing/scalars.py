"""One value within loops, as a Python expression that Numba computes in the dtype of the arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import combinations

from codegen.fused.bounds import Bounds
from codegen.passes.algebra import two_cases
from codegen.passes.graphs import safest_first
from codegen.printing.code import Code, Precedence, binary, negative
from codegen.printing.numbers import Numbers
from codegen.sizes import is_static
from derive.ir.build import ONE, ZERO, add, factors_of, mul, neg, negated, power
from derive.ir.nodes import Add, Call, Const, Expr, Guard, Mul, Pow, Ref
from derive.ir.printing import is_negative
from derive.ir.walk import subexpressions

Guards = tuple[Guard, ...]

# The module defines a function that vectorizes for each of these. The others come from `math`.
OWN = ("exp", "log", "tanh", "sinh", "cosh", "erf", "erfcx", "sin", "cos", "max", "min", "sign")
SPELLINGS = {
    **{name: f"_{name}" for name in OWN},
    "sigmoid": "_logistic",
    "softplus": "_log1p_exp",
    "abs": "abs",
    "floor": "np.floor",
}
MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">="}
LONGEST_POWER = 64


@dataclass(frozen=True)
class Scalars:
    numbers: Numbers
    bounds: Bounds
    real: str  # the name of the dtype
    entry: Callable[[Ref, Sequence[Code]], Code]  # from the code of each subscript

    def constant(self, value: Expr) -> Code:
        return Code(f"{self.real}({self.numbers.real(value).text})")

    def value(self, node: Expr, guards: Guards = ()) -> Code:
        """The guards are known to hold."""
        if _is_plain(node):
            return self.constant(node)
        if self.bounds.is_whole(node):
            return Code(f"{self.real}({self.whole(node, guards).text})")
        match node:
            case Ref():
                return self._read(node, guards, self.constant(ZERO))
            case Add():
                return self._sum(node, guards)
            case Mul() | Guard() | Pow():
                return self._guarded_product(factors_of(node), guards)
            case Call(function="sg", args=(argument,)):
                return self.value(argument, guards)
            case Call(function="exp", args=(Call(function="min", args=(argument, Const(value=0))),)):
                return self.call("_decay", self.value(argument, guards))
            case Call(function="log", args=(Add(terms=(*terms, Const(value=1))),)):
                return self.call("_log1p", self.value(add(*terms), guards))
            case Call(function=function):
                arguments = (self.value(argument, guards) for argument in node.args)
                return self.call(SPELLINGS.get(function, f"math.{function}"), *arguments)
        raise TypeError(f"no rule to print {type(node).__name__}")

    def whole(self, node: Expr, guards: Guards = ()) -> Code:
        if not self.bounds.is_exact(node):
            return self.call("_whole", self.value(node, guards))
        for read in (part for part in subexpressions(node) if isinstance(part, Ref)):
            self.numbers.spell(read, self._read(read, guards, Code("0")).at_least(Precedence.ATOM))
        return self.numbers.whole(node)

    def condition(self, conditions: Sequence[Guard], guards: Guards) -> Code:
        ordered = safest_first(list(dict.fromkeys(conditions)))
        # Unless a read may be outside its array, a guard does not matter to the others.
        tests = [
            self._comparison(each, (*guards, *ordered[:at], each)[: -1 if at or guards or len(ordered) == 1 else None])
            for at, each in enumerate(ordered)
        ]
        if len(tests) == 1 or not any(map(self._is_on_subscripts, conditions)):
            return reduce(lambda first, second: binary(first, "&", second), tests)
        return Code(" and ".join(test.text for test in tests), Precedence.CONDITIONAL)

    def place(self, access: Ref, guards: Guards) -> Code:
        """A subscript that may leave its axis raises an error."""
        codes = [self.subscript(at, extent, guards) for at, extent in zip(access.at, access.tensor.shape, strict=True)]
        return self.entry(access, codes)

    def subscript(self, at: Expr, extent: Expr, guards: Guards) -> Code:
        code = self.whole(at, guards)
        return (
            self.call("_inside", code, self.numbers.whole(extent)) if self.bounds.limits(at, extent, guards) else code
        )

    def chosen(self, conditions: Sequence[Guard], guards: Guards, whole: Expr, value: Code, otherwise: Code) -> Code:
        """A branch slows vectors, so it is only for a condition that is seldom met, or keeps a read in its array."""
        test, on_subscripts = self.condition(conditions, guards), list(filter(self._is_on_subscripts, conditions))
        may_leave = any(self.bounds.of(part, guards) for part in subexpressions(whole) if isinstance(part, Ref))
        if any(may_leave or each.op == "==" for each in on_subscripts):
            return _conditional(test, value, otherwise)
        return self.call("_where", test, value, otherwise)

    def _is_on_subscripts(self, condition: Guard) -> bool:
        return all(map(self.bounds.is_exact, condition.children))

    def call(self, function: str, *arguments: Code) -> Code:
        return Code(f"{function}({', '.join(argument.text for argument in arguments)})")

    def _read(self, read: Ref, guards: Guards, zero: Code) -> Code:
        """Under a guard, a read outside its array counts for nothing."""
        limits = self.bounds.of(read, guards) if guards else []
        if not limits:
            return self.place(read, guards)
        tests = " and ".join(self._comparison(limit, guards).text for limit in limits)
        return _conditional(Code(tests), self.place(read, (*guards, *limits)), zero)

    def _comparison(self, condition: Guard, guards: Guards) -> Code:
        is_whole = all(map(self.bounds.is_whole, condition.children))
        if all(not any(isinstance(part, Ref) for part in subexpressions(side)) for side in condition.children):
            spell = self.whole if is_whole else self._in_double
        else:
            spell = self.whole if is_whole else self.value
        left, right = (spell(side, guards) for side in condition.children)
        if is_static(condition.left):
            return binary(right, MIRRORED[condition.op], left)
        return binary(left, condition.op, right)

    def _in_double(self, node: Expr, guards: Guards = ()) -> Code:
        """Positions are compared with more digits than a float32 has."""
        return Scalars(self.numbers, self.bounds, "np.float64", self.entry).value(node, guards)

    def _sum(self, node: Add, guards: Guards) -> Code:
        """In the order written, since that decides the rounding, but starting from a positive term."""
        match node.terms:
            case (Call(function="exp", args=(argument,)), Const(value=-1)):
                return self.call("_expm1", self.value(argument, guards))
        if cases := two_cases(node):
            test, then, otherwise = cases
            branches = self.value(then, (*guards, test)), self.value(otherwise, (*guards, negated(test)))
            return self.chosen([test], guards, node, *branches)
        terms = _with_cases_paired(node.terms)
        code = self.value(terms.pop(next((at for at, term in enumerate(terms) if not is_negative(term)), 0)), guards)
        for term in terms:
            sign, operand = ("-", neg(term)) if is_negative(term) else ("+", term)
            code = binary(code, sign, self.value(operand, guards))
        return code

    def _guarded_product(self, factors: Sequence[Expr], guards: Guards) -> Code:
        own = [factor for factor in factors if isinstance(factor, Guard)]
        needed = [each for each in own if each not in guards and not self.bounds.is_redundant(each, ())]
        code = self._product([factor for factor in factors if factor not in own], (*guards, *own))
        return self.chosen(needed, guards, mul(*factors), code, self.constant(ZERO)) if needed else code

    def _product(self, factors: Sequence[Expr], guards: Guards) -> Code:
        """The factors with the fewest indices come first, so that the compiler takes them out of the loop."""
        scale = mul(*filter(_is_plain, factors))
        rest = sorted((factor for factor in factors if not _is_plain(factor)), key=lambda factor: len(factor.free))
        if scale in (ONE, neg(ONE)) and (first := next((f for f in rest if not _divides(f)), None)):
            rest.remove(first)
            code = self._power(first, guards) if scale is ONE else negative(self._power(first, guards))
        else:
            code = self.constant(scale)

        def times(code: Code, factor: Expr) -> Code:
            if isinstance(factor, Pow) and _divides(factor):
                return binary(code, "/", self._power(power(factor.base, neg(factor.exponent)), guards))
            return binary(code, "*", self._power(factor, guards))

        return reduce(times, rest, code)

    def _power(self, node: Expr, guards: Guards) -> Code:
        if not isinstance(node, Pow):
            return self.value(node, guards)
        base, exponent = self.value(node.base, guards), node.exponent
        if not (isinstance(exponent, Const) and exponent.value.denominator <= 2 and exponent.value <= LONGEST_POWER):
            return binary(base, "**", self.value(exponent, guards))
        if exponent.value.denominator == 2:
            base = self.call("math.sqrt", base)
        return (
            base if exponent.value == Fraction(1, 2) else self.call("_power", base, Code(str(exponent.value.numerator)))
        )


def _with_cases_paired(terms: Sequence[Expr]) -> list[Expr]:
    """Two opposite cases are one choice, so that a NaN, which is in neither, takes the second and does not vanish."""
    for first, second in combinations(range(len(terms)), 2):
        if isinstance(pair := add(terms[first], terms[second]), Add) and len(pair.terms) == 2 and two_cases(pair):
            return [*terms[:first], pair, *_with_cases_paired([*terms[first + 1 : second], *terms[second + 1 :]])]
    return list(terms)


def _conditional(test: Code, value: Code, otherwise: Code) -> Code:
    return Code(f"{value.at_least(1)} if {test.text} else {otherwise.text}", Precedence.CONDITIONAL)


def _divides(factor: Expr) -> bool:
    return isinstance(factor, Pow) and isinstance(factor.exponent, Const) and factor.exponent.value < 0


def _is_plain(node: Expr) -> bool:
    """Whether it is made of sizes, with no power that would leave the range of Numba's integers."""
    powers = (part.exponent for part in subexpressions(node) if isinstance(part, Pow))
    return is_static(node) and all(isinstance(each, Const) and abs(each.value) <= 2 for each in powers)
