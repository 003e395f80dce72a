from fractions import Fraction

import pytest

from derive.ir.build import add, call, define, div, guard, lift, mul, neg, power, ref, sub, total
from derive.ir.latex import latex
from derive.ir.names import gradient_name
from derive.ir.nodes import Array, Derivative, Index, Inverse, Reduce, Size, Tensor, Unknown
from derive.ir.text import ASCII, equation, text

N = Size("N")
i, j, other_i, r = Index("i", N), Index("j", N), Index("i", N, 1), Index("r", lift(2))
x, A = Tensor("x", (N,)), Tensor("W_q", (N, N))
xi, xj = ref(x, i), ref(x, j)

CASES = [
    (add(neg(power(xi, 2)), 1), "1 - x[i]²", "1 - x_i^{2}"),
    (sub(xi, add(xj, 1)), "x[i] - (x[j] + 1)", "x_i - (x_j + 1)"),
    (power(lift(-2), xi), "(-2)^x[i]", "(-2)^{x_i}"),
    (power(power(xi, 2), Fraction(3, 2)), "(x[i]²)^(3/2)", "(x_i^{2})^{3/2}"),
    (div(xi, mul(2, N)), "x[i] / (2 N)", r"\frac{x_i}{2 N}"),
    (power(xi, Fraction(-1, 2)), "1/sqrt(x[i])", r"\frac{1}{\sqrt{x_i}}"),
    (mul(Fraction("0.044715"), xi), "0.044715 x[i]", "0.044715 x_i"),
    (mul(total([j], xj), xi), "x[i] Σ_j x[j]", r"x_i \sum_{j} x_j"),
    (mul(xi, total([other_i], ref(x, other_i))), "x[i] Σ_i′ x[i′]", r"x_i \sum_{i'} x_{i'}"),
    (power(total([j], xj), 2), "(Σ_j x[j])²", r"\left( \sum_{j} x_j \right)^{2}"),
    (total([r], ref(x, add(mul(2, i), r))), "Σ_r x[2i+r]", r"\sum_{r=0}^{1} x_{2i+r}"),
    (Reduce("max", (r,), ref(x, add(i, r))), "max_r x[i+r]", r"\max_{0 \le r \le 1} x_{i+r}"),
    (guard("==", i, j), "[i = j]", r"\delta_{ij}"),
    (guard("<", 0, xi), "[x[i] > 0]", r"\mathbb{1}[x_i > 0]"),
    (mul(guard("<", i, N), guard("<=", j, i)), "[j ≤ i < N]", r"\mathbb{1}[j \le i < N]"),
    (call("abs", ref(A, i, j)), "abs(W_q[i,j])", r"\left| (W_q)_{ij} \right|"),
    (Derivative(xi, xj), "∂x[i]/∂x[j]", r"\frac{\partial x_i}{\partial x_j}"),
    (Inverse(Array((i, j), ref(A, i, j)), j, i), "inv(W_q)[j,i]", "(W_q^{-1})_{ji}"),
    (Unknown("f", (Array((), xi),), by=((0, ()),)), "f′(x[i])", "f'(x_i)"),
]


@pytest.mark.parametrize(("expression", "as_text", "as_latex"), CASES)
def test_text_and_latex(expression, as_text, as_latex):
    assert (text(expression), latex(expression)) == (as_text, as_latex)
    assert text(expression, ASCII).isascii()


def test_a_gradient_is_spelled_in_full_on_the_left_only():
    upstream = Tensor(gradient_name("L", "z"), (N, N))
    gradient = define(gradient_name("L", "b"), [j], total([i], ref(upstream, i, j)))
    assert equation(gradient, ASCII) == "dL/db[j] = sum_i dz[i,j]"
    assert equation(gradient) == "∂L/∂b[j] = Σ_i ∂L/∂z[i,j]"
