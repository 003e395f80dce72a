"""Products and sums of operands: which product each operator means, and how far a sum reaches among terms."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

from derive.ir.build import add, call, div, mul, neg, sub
from derive.ir.nodes import Add, Expr
from derive.latex.printer import to_latex
from derive.latex.syntax import BigOperator, Bracket, Derivative, Node, Number, Product, Terms
from derive.meaning import arrays, sums
from derive.meaning.comparisons import share_extent
from derive.meaning.context import Frame, Value
from derive.meaning.grouping import grouped, is_function
from derive.meaning.problems import Unclear
from derive.meaning.sizes import Turn, is_size
from derive.meaning.survey import bound_letters
from derive.meaning.trees import Applied, factors_of, product, site_of

_ENTRYWISE = ("odot", "circ", "oslash")


def product_value(cx: Frame, node: Product) -> Value:
    if letters := _implicitly_summed(cx, node):
        inner, indices, _ = sums.bind(cx, [sums.Range(letter) for letter in letters], site_of(node))
        return sums.reduced("sum", indices, product_value(inner, node), ())
    operands, operators = grouped(cx, node)
    return _chain(cx, operands, operators, node)


def _implicitly_summed(cx: Frame, node: Product) -> list[str]:
    """Einstein's convention, on a page that has the habit: an index that two factors share, and nothing binds."""
    run = cx.run
    if cx.side == "left" or cx.counts or any(isinstance(factor, BigOperator) for factor in node.factors):
        return []
    letters = [letter for letter in sums.shared_letters(run.roles, node) if not cx.running(letter)]
    if not letters:
        return []
    if cx.side == "right" and "explicit sum" in run.marks and "implicit sum" not in run.marks:
        is_chain_rule = all(isinstance(factor, Derivative) for factor in node.factors)
        return letters if is_chain_rule and run.suppose("implicit", f"holds if it is summed over {letters[0]}") else []
    is_likely = cx.side == "right" or bool(cx.indices)
    note = f"the repeated index {', '.join(letters)} is summed over"
    if not run.prefers(("implicit", cx.owner), note, "", is_likely):
        return []
    run.marks.add("implicit sum")
    return letters


def _chain(cx: Frame, operands: Sequence[Node], operators: Sequence[str], site: Node) -> Value:
    """Side by side binds tighter than ⊙, and what follows a slash side by side is the denominator."""
    if len(operands) == 1:
        return cx.value(operands[0])
    marked = [place for place, operator in enumerate(operators) if operator in _ENTRYWISE]
    if any(operators[place] == "circ" and is_function(cx, operands[place]) for place in marked):
        raise Unclear("a composition of functions with ∘ is not read")
    if marked:
        place = marked[-1]
        left = _chain(cx, operands[: place + 1], operators[:place], site)
        rest = [cx.value(operand) for operand in operands[place + 1 :]]
        combine = partial(_combined, cx, operators[place], left, site=site)
        is_open = left.axes and sum(bool(value.axes) for value in rest) > 1
        if is_open and cx.run.choose(("precedence", site), "", "the products are taken from left to right"):
            return _run(cx, [combine(rest[0]), *rest[1:]], operators[place + 1 :], site)
        return combine(_run(cx, rest, operators[place + 1 :], site))
    values = [cx.value(operand) for operand in operands]
    if "/" in operators:
        values, operators = _with_denominators(cx, operands, values, list(operators), site)
    return _run(cx, values, operators, site)


def _with_denominators(
    cx: Frame, operands: Sequence[Node], values: list[Value], operators: list[str], site: Node
) -> tuple[list[Value], list[str]]:
    for place in reversed([place for place, operator in enumerate(operators) if operator == "/"]):
        end = place + 1
        while end < len(operators) and not operators[end]:
            end += 1
        if end > place + 1:
            after = operands[place + 2]
            is_short = isinstance(operands[place], Number) and isinstance(after, Applied | Bracket)
            notes = "the slash divides by all that follows it", "the slash divides by one factor"
            if cx.run.prefers(("slash", site), *notes, likely=not is_short):
                values[place + 1 : end + 1] = [_run(cx, values[place + 1 : end + 1], operators[place + 1 : end], site)]
                del operators[place + 1 : end]
    return values, operators


def _run(cx: Frame, values: Sequence[Value], operators: Sequence[str], site: Node) -> Value:
    result = values[0]
    for place, operator in enumerate(operators):
        right = values[place + 1]
        may_start_number = result.axes and arrays.is_row(right) and place + 2 < len(values) and not operator
        if may_start_number and not arrays.can_multiply(cx, result, right):  # in A xᵀy, the xᵀy is a number
            rest = _run(cx, values[place + 1 :], operators[place + 1 :], site)
            if not rest.axes:
                return arrays.matrix_product(cx, result, rest)
        result = _combined(cx, operator, result, right, site=(site, place))
    return result


def _combined(cx: Frame, operator: str, left: Value, right: Value, site: Hashable) -> Value:
    if operator in ("/", "oslash"):
        return quotient(cx, left, right, site)
    if operator == "mod":
        if isinstance(left.body, Add) and is_size(right.body):  # an index that wraps round runs over one period
            for index in left.body.free:
                cx.run.postpone(Turn.PERIOD, partial(share_extent, index.extent, right.body))
        return arrays.entrywise(cx, _remainder, (left, right), site, "divide")
    if operator in ("odot", "circ"):
        return arrays.hadamard(cx, left, right, site)
    if not left.axes or not right.axes:
        if operator in ("", "@", "cdot"):
            return arrays.matrix_product(cx, left, right)
        return Value(mul(left.body, right.body), left.axes or right.axes)
    products = _possible_products(cx, operator, left, right, site)
    if len(products) == 1:
        return next(iter(products.values()))()
    notes = [f"a product of arrays is {kind}" for kind in products]
    return list(products.values())[cx.run.choose(("product", cx.owner, site), *notes)]()


def _possible_products(
    cx: Frame, operator: str, left: Value, right: Value, site: Hashable
) -> dict[str, Callable[[], Value]]:
    """What an operator between two arrays can mean, likeliest first. A page that writes ⊙ means it nowhere else."""
    matrix = {"a matrix product": partial(arrays.matrix_product, cx, left, right)}
    entrywise = {"entrywise": partial(arrays.hadamard, cx, left, right, site)}
    alike = arrays.same_shape(cx, left, right)
    vectors = len(left.indices) == len(right.indices) == 1
    if operator == "otimes":
        if not vectors:
            raise Unclear("Kronecker products are not read")
        outer = {"an outer product": lambda: Value(mul(left.body, right.body), (*left.indices, *right.indices))}
        return outer | entrywise if alike else outer
    products: dict[str, Callable[[], Value]] = {}
    if operator == "*":
        if not alike:
            cx.run.unsure("* between arrays could be a convolution")
        products |= entrywise if alike or not arrays.can_multiply(cx, left, right) else {}
    if arrays.can_multiply(cx, left, right):
        products |= matrix
    if operator == "cdot" and alike and vectors:
        products |= {"an inner product": partial(arrays.inner, cx, left, right)}
    if cx.side == "definition" and operator != "*" and arrays.is_matrix(left) and products:
        return products  # or a lost transpose would pass, with the definition read entry by entry
    if alike and operator != "@" and not cx.run.roles.marks_entrywise:
        products |= entrywise
    elif (
        alike and "guessed shape" in cx.run.marks and cx.run.suppose("entrywise", "holds if it is meant entry by entry")
    ):
        return dict(entrywise)
    return products or dict(matrix)


def _remainder(value: Expr, modulus: Expr) -> Expr:
    return sub(value, mul(modulus, call("floor", div(value, modulus))))


def quotient(cx: Frame, numerator: Value, denominator: Value, site: Hashable) -> Value:
    return arrays.entrywise(cx, div, (numerator, denominator), site, "divide")


def terms_value(cx: Frame, node: Terms) -> Value:
    signed = _with_sums_extended(cx, list(zip(node.signs, node.terms, strict=True)))
    values = [cx.value(term) if sign > 0 else _negated(cx.value(term)) for sign, term in signed]
    return values[0] if len(values) == 1 else arrays.entrywise(cx, add, values, node, "add")


def _negated(value: Value) -> Value:
    return replace(value, body=neg(value.body))


def _with_sums_extended(cx: Frame, signed: list[tuple[int, Node]]) -> list[tuple[int, Node]]:
    """`\\sum_i a_i + b_i` covers both terms, since nothing else binds the second i."""
    for place, (sign, term) in enumerate(signed[:-1]):
        factors = factors_of(term)
        sums_at = [at for at, factor in enumerate(factors[:-1]) if isinstance(factor, BigOperator)]
        for at in sums_at:
            operator = factors[at]
            assert isinstance(operator, BigOperator)
            assert isinstance(term, Product)
            letters = set(bound_letters(operator))
            later = range(place + 1, len(signed))
            users = [n for n in later if letters.intersection(sums.unbound_letters(cx.run.roles, signed[n][1]))]
            if operator.op != "sum" or not users:
                continue
            is_bound = all(cx.running(letter) or letter in cx.steps for letter in letters)
            note = f"`{to_latex(operator)}` covers the next terms"
            if is_bound and not cx.run.choose(("reach", operator, term), "", note):
                continue
            covered = signed[place + 1 : users[-1] + 1]
            notes = "the sign before a sum covers all its terms", "the sign before a sum is that of its first term"
            inner_sign = -1 if sign < 0 and cx.run.choose(("sign", term), *notes) else 1
            first = product(factors[at + 1 :], term.operators[at + 1 :])
            signs, terms = zip((inner_sign, first), *covered, strict=True)
            body = Bracket("group", Terms(signs, terms))
            extended = product([*factors[: at + 1], body], term.operators[: at + 1])
            rest = _with_sums_extended(cx, signed[users[-1] + 1 :])
            return [*signed[:place], (sign * inner_sign, extended), *rest]
    return signed
