"""Equations written with SymPy's `IndexedBase` and `Sum` become a graph of definitions.

Each binding of a symbol gets an `Index` of its own, so nothing is captured however the symbols are reused.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import AppliedUndef

from derive.errors import InputError
from derive.ir import build
from derive.ir.names import latex_name
from derive.ir.nodes import (
    Array,
    Const,
    Derivative,
    Domain,
    Expr,
    Guard,
    Index,
    Reduce,
    Ref,
    Size,
    Tensor,
    Unknown,
    free_indices,
)
from derive.ir.statements import Condition, Layer
from derive.ir.sympy_functions import Maximum, SymPyExpr, expanded, scalar_from_sympy
from derive.ir.text import text
from derive.ir.validate import is_integer

# The value of each bound symbol: an index, which counts from 0, plus the symbol's first value.
Scope = Mapping[SymPyExpr, Expr]


class SymPyReader:
    """Reads equations in order, and then any expression over their symbols.

    A symbol is an index where a sum or a left side binds it, a size where it stands in a shape or a limit, and
    otherwise a scalar. An array with no declared shape takes it from the indices that it is first used with.
    """

    def __init__(self, equations: Sequence[SymPyExpr], first_index: int = 0) -> None:
        for equation in equations:
            if not isinstance(equation, sympy.Eq):
                raise InputError(f"a layer is a list of equations such as Eq(y[i], 2*x[i]), and {equation} is none")
        self.first_index = first_index
        self.tensors: dict[SymPyExpr, Tensor] = {}
        self.symbols: dict[Tensor | Expr, SymPyExpr] = {}  # the way back, for results in the caller's own symbols
        self._entries = [entry for equation in equations for entry in _entries_in(equation)]
        self._sizes = _sizes_in(sympy.Tuple(*equations))
        for equation in equations:
            self._define(equation.lhs, equation.rhs)

    def layer(
        self,
        name: str,
        inputs: Sequence[SymPyExpr] | None = None,
        outputs: Sequence[SymPyExpr] | None = None,
        wrt: Sequence[SymPyExpr] | None = None,
        conditions: Sequence[SymPyExpr] = (),
    ) -> Layer:
        """By default, inputs are in order of name, the output is defined last, and every real input is varied."""
        undefined = sorted((symbol for symbol, tensor in self.tensors.items() if not tensor.definition), key=str)
        defined = [symbol for symbol in self.tensors if symbol not in undefined]
        if not defined:
            raise InputError("a layer needs at least one equation")
        if inputs is not None and sorted(inputs, key=str) != undefined:
            raise InputError(f"the inputs of {name} are {undefined}, not {list(inputs)}")
        given = tuple(map(self.tensor, inputs or undefined))
        real = tuple(tensor for tensor in given if not tensor.domain.integer)
        varied = real if wrt is None else tuple(map(self.tensor, wrt))
        for tensor in varied:
            if tensor not in real:
                raise InputError(f"{self.symbols[tensor]} is not a real input of {name}")
        results = tuple(map(self.tensor, outputs or defined[-1:]))
        loss = results[0].name if len(results) == 1 and not results[0].shape else "L"
        return Layer(name, given, results, varied, tuple(map(self.condition, conditions)), loss, self.first_index)

    def tensor(self, symbol: SymPyExpr) -> Tensor:
        if symbol not in self.tensors:
            raise InputError(f"{symbol} is in none of the equations")
        return self.tensors[symbol]

    def scope_of(self, left: SymPyExpr, right: SymPyExpr = sympy.S.Zero) -> Scope:
        """The indices of a left side, which is a symbol or an entry with a different index on each axis."""
        at = left.indices if isinstance(left, sympy.Indexed) else ()
        plain = all(isinstance(index, sympy.Symbol | sympy.Idx) for index in at) and len(set(at)) == len(at)
        if not (plain and isinstance(left, sympy.Indexed | sympy.Symbol)):
            raise InputError(f"{left} is neither a symbol nor an entry such as y[i, j], with distinct indices")
        return self._whole_axes(at, sympy.Tuple(left, right))

    def condition(self, relation: SymPyExpr) -> Condition:
        """It holds for every value of its free indices."""
        subscripts = dict.fromkeys(symbol for entry in _entries_in(relation) for symbol in entry.indices)
        scope = self._whole_axes([symbol for symbol in subscripts if symbol in relation.free_symbols], relation)
        fact = self.expression(relation, scope)
        if not isinstance(fact, Guard):
            raise InputError(f"a condition is one comparison, such as Eq(Sum(y[k], (k, 0, N - 1)), 1), not {relation}")
        return Condition(fact, fact.free, sympy.latex(relation))

    def expression(self, root: SymPyExpr, scope: Scope) -> Expr:
        return scalar_from_sympy(root, lambda node: self._leaf(node, scope))

    def _define(self, left: SymPyExpr, right: SymPyExpr) -> None:
        scope = self.scope_of(left, right)
        body = self.expression(right, scope)
        symbol = left.base if isinstance(left, sympy.Indexed) else left
        if symbol in self.tensors:
            raise InputError(f"{symbol} is defined twice, or is used before it is defined")
        self.register(symbol, build.define(latex_name(symbol.name), free_indices(scope.values()), body))

    def register(self, symbol: SymPyExpr, tensor: Tensor) -> None:
        if any(known.name == tensor.name for known in self.tensors.values()):
            raise InputError(f"two different symbols are named {symbol}")
        self.tensors[symbol] = tensor
        self.symbols[tensor] = symbol

    def _leaf(self, node: SymPyExpr, scope: Scope) -> Expr:
        if node in scope:
            return scope[node]
        if isinstance(node, sympy.Symbol):
            return self._symbol(node)
        if isinstance(node, sympy.Indexed):
            return self._entry(node, scope)
        if isinstance(node, sympy.Sum | sympy.Product | Maximum):
            return self._reduction(node, scope)
        if isinstance(node, AppliedUndef):
            return Unknown(latex_name(node.name), tuple(Array((), self.expression(arg, scope)) for arg in node.args))
        if isinstance(node, sympy.Subs):
            points = [self.expression(point, scope) for point in node.point]
            return self.expression(node.expr, {**scope, **dict(zip(node.variables, points, strict=True))})
        if isinstance(node, sympy.Derivative):
            return self._derivative(node, scope)
        raise InputError(f"{node} has no meaning in index notation: {type(node).__name__} is not supported here")

    def _symbol(self, symbol: SymPyExpr) -> Expr:
        if symbol in self._sizes:
            self.symbols[Size(latex_name(symbol.name))] = symbol
            return Size(latex_name(symbol.name))
        if any(symbol in subscript.free_symbols for entry in self._entries for subscript in entry.indices):
            raise InputError(f"the index {symbol} is neither summed over nor on the left side")
        if symbol not in self.tensors:
            self.register(symbol, Tensor(latex_name(symbol.name), domain=self._domain(symbol, symbol)))
        return Ref(self.tensors[symbol])

    def _entry(self, entry: SymPyExpr, scope: Scope) -> Ref:
        at = tuple(expanded(build.sub(self.expression(index, scope), self.first_index)) for index in entry.indices)
        if not all(map(is_integer, at)):
            raise InputError(f"a subscript of {entry} is not an integer; declare an array of indices integer=True")
        if entry.base not in self.tensors:
            shape = self._shape(entry.base) or tuple(index.extent for index in at if isinstance(index, Index))
            if entry.base.shape is None and len(shape) < len(at):
                raise InputError(f"{entry} does not show the shape of {entry.base}: give it with shape=")
            domain = self._domain(entry.base, entry)
            self.register(entry.base, Tensor(latex_name(entry.base.name), shape, domain=domain))
        tensor = self.tensors[entry.base]
        if len(tensor.shape) != len(at):
            raise InputError(f"{entry} has {len(at)} subscripts, but {entry.base} has {len(tensor.shape)} axes")
        for written, subscript, size in zip(entry.indices, at, tensor.shape, strict=True):
            if written in scope and _leaves_axis(subscript, size):
                raise InputError(
                    f"{written} does not stay inside an axis of {entry.base} whose size is {text(size)}; "
                    f"entries count from first_index={self.first_index}"
                )
        return Ref(tensor, at)

    def _shape(self, array: SymPyExpr) -> tuple[Expr, ...]:
        """The shape as far as it is known yet."""
        if array in self.tensors:
            return self.tensors[array].shape
        return tuple(expanded(self.expression(size, {})) for size in array.shape or ())

    def _domain(self, symbol: SymPyExpr, value: SymPyExpr) -> Domain:
        """SymPy's assumptions. An integer array that picks entries stays inside the axis that it picks from."""
        if not value.is_integer:
            return Domain(build.ZERO, strict=bool(value.is_positive)) if value.is_nonnegative else Domain()
        for entry in self._entries:
            for subscript, size in zip(entry.indices, self._shape(entry.base), strict=False):
                if isinstance(subscript, sympy.Indexed) and subscript.base == symbol:
                    return Domain(build.lift(self.first_index), build.add(size, self.first_index - 1), integer=True)
        return Domain(build.ZERO if value.is_nonnegative else None, integer=True)

    def _whole_axes(self, symbols: Sequence[SymPyExpr], context: SymPyExpr) -> Scope:
        scope: dict[SymPyExpr, Expr] = {}
        for symbol in symbols:
            self._bind(symbol, build.lift(self.first_index), self._axis_of(symbol, context), scope)
        return scope

    def _axis_of(self, symbol: SymPyExpr, context: SymPyExpr) -> Expr:
        """The size of the first axis that the symbol is a whole subscript of, or else the range of an `Idx`."""
        for entry in _entries_in(context):
            for subscript, size in zip(entry.indices, self._shape(entry.base), strict=False):
                if subscript == symbol:
                    return size
        if isinstance(symbol, sympy.Idx) and symbol.upper is not None:
            return expanded(self.expression(symbol.upper - symbol.lower + 1, {}))
        raise InputError(f"nothing says how far the index {symbol} runs: give shape= to an array that it indexes")

    def _bind(self, symbol: SymPyExpr, first: Expr, extent: Expr, scope: dict[SymPyExpr, Expr]) -> Index:
        index = build.fresh(Index(latex_name(symbol.name), extent), free_indices(scope.values()))
        self.symbols[index] = symbol
        scope[symbol] = build.add(index, first)
        return index

    def _reduction(self, node: SymPyExpr, outer: Scope) -> Expr:
        """A range of fixed length is an index of its own. Any other lies in an axis, and its limits are guards."""
        scope = dict(outer)
        indices: list[Index] = []
        guards: list[Expr] = []
        for symbol, *limits in reversed(node.limits):
            low, high = (self.expression(limit, scope) for limit in limits)
            length = expanded(build.add(high, build.neg(low), 1))
            if not length.free:
                indices.insert(0, self._bind(symbol, low, length, scope))
                continue
            index = self._bind(symbol, build.lift(self.first_index), self._axis_of(symbol, node.function), scope)
            low, high = (expanded(build.sub(limit, self.first_index)) for limit in (low, high))
            indices.insert(0, index)
            guards += [] if low is build.ZERO else [build.guard("<=", low, index)]
            guards += [] if high is build.sub(index.extent, 1) else [build.guard("<=", index, high)]
        body = self.expression(node.function, scope)
        if isinstance(node, sympy.Sum):
            return build.total(indices, build.mul(*guards, body))
        return Reduce("max" if isinstance(node, Maximum) else "product", tuple(indices), body, tuple(guards))

    def _derivative(self, node: SymPyExpr, scope: Scope) -> Expr:
        """Either a derivative of an unspecified function by its own arguments, or one by an entry."""
        result = self.expression(node.expr, scope)
        if isinstance(result, Unknown) and all(node.expr.args.count(variable) == 1 for variable in node.variables):
            by = tuple((node.expr.args.index(variable), ()) for variable in node.variables)
            return Unknown(result.name, result.args, by=by)
        for variable in node.variables:
            entry = self.expression(variable, scope)
            if not isinstance(entry, Ref):
                raise InputError(f"{node} is a derivative by {variable}, which is neither an entry nor a scalar")
            result = Derivative(result, entry)
        return result


def _entries_in(root: SymPyExpr) -> list[SymPyExpr]:
    return [node for node in sympy.preorder_traversal(root) if isinstance(node, sympy.Indexed)]


def _sizes_in(root: SymPyExpr) -> set[SymPyExpr]:
    """The symbols of shapes and ranges, and those of limits that are no index themselves."""
    sizes = {symbol for entry in _entries_in(root) for size in entry.base.shape or () for symbol in size.free_symbols}
    sizes |= {symbol for index in root.atoms(sympy.Idx) for end in index.args[1:] for symbol in end.free_symbols}
    limits = [limit for reduction in root.atoms(ExprWithLimits) for limit in reduction.limits]
    indices = {limit[0] for limit in limits} | {index for entry in _entries_in(root) for index in entry.indices}
    return sizes | {symbol for limit in limits for end in limit[1:] for symbol in end.free_symbols} - indices


def _leaves_axis(subscript: Expr, size: Expr) -> bool:
    """Whether a shifted index starts before the axis, ends after it, or runs over an unrelated size."""
    index, *shifts = build.terms_of(subscript)
    shift = build.add(*shifts)
    if not (isinstance(index, Index) and isinstance(shift, Const)):
        return False
    excess = expanded(build.sub(build.add(index.extent, shift), size))
    if isinstance(excess, Const):
        return excess.value > 0 or shift.value < 0
    return isinstance(index.extent, Size) and isinstance(size, Size)
