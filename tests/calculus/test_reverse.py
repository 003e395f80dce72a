import numpy as np
import pytest

from derive.calculus.derivative import differentiate
from derive.calculus.reverse import gradients
from derive.ir.nodes import FUNCTIONS, Derivative, Size
from derive.ir.text import text
from derive.ir.validate import validate
from derive.ir.walk import graph, subexpressions, tensors_in
from derive.numeric.compare import compare
from derive.numeric.evaluate import Point
from derive.numeric.outcomes import Agreement
from tests.calculus.formulas import *  # noqa: F403
from tests.calculus.true_claims import TRUE_CLAIMS

# ruff: noqa: F405


def adjoint(output, wrt):
    upstream = Tensor("G", output.tensor.shape)
    return gradients([output.tensor], [upstream], [wrt.tensor])[wrt.tensor]


def formula(output, wrt):
    return text(adjoint(output, wrt).definition.body)


def value_at(entries, loss):
    """The gradient of a loss of x, where x has these entries."""
    point = Point({Size("N"): len(entries)}, {x.tensor: np.array(entries, dtype=float)})
    return point.evaluate(differentiate(d(loss, x[i]).node)).tolist()


@pytest.mark.parametrize("function", [name for name, count in FUNCTIONS.items() if count == 1])
def test_every_function_has_the_slope_that_the_evaluator_finds(function):
    slope = d(call(function, a), a)
    assert isinstance(compare(claim(slope, Formula(differentiate(slope.node)))), Agreement)


def test_no_derivative_is_left_and_the_result_is_valid():
    for true in TRUE_CLAIMS.values():
        result = differentiate(true.left)
        validate(result)
        definitions = [tensor.definition for tensor in graph(tensors_in(result)) if tensor.definition]
        assert not any(isinstance(part, Derivative) for part in subexpressions(result, *definitions))


def test_a_saved_output_is_reused():
    assert formula(let("Y", i, tanh(x[i])), x) == "G[i] (1 - Y[i]²)"
    assert formula(let("Y", (), reduce("logsumexp", i, x[i])), x) == "G exp(x[i] - Y)"
    assert formula(p, x) == "p[i] (G[i] - Σ_i′ p[i′] G[i′])"


def test_a_window_gives_a_scatter():
    (t,) = indices("t", N - K + 1)
    assert formula(let("Y", t, total(r, w[r] * x[t + r])), x) == "Σ_{t,r} [i = t + r] G[t] w[r]"


def test_a_one_hot_gradient_is_not_stored():
    gradient = adjoint(let("L", (), -total(m, log(P[m, label[m]]))), X)
    assert {used.name for used in tensors_in(gradient.definition)} == {"G", "P", "c"}


def test_an_input_that_the_output_ignores_gets_zero():
    assert formula(p, y) == "0"


def test_an_output_that_another_uses_collects_from_both():
    cell = let("c", i, x[i] * y[i])
    hidden = let("h", i, tanh(cell[i]))
    from_above, from_later = tensor("H", N).tensor, tensor("C", N).tensor
    adjoints = gradients([hidden.tensor, cell.tensor], [from_above, from_later], [x.tensor])
    assert adjoints[hidden.tensor] is from_above
    assert text(adjoints[cell.tensor].definition.body) == "C[i] + H[i] (1 - h[i]²)"


def test_claims_about_one_loss_share_their_adjoints():
    loss = loss_of(p)
    later, earlier = (differentiate(d(loss, entry).node).tensor for entry in (p[j], x[i]))
    assert later in tensors_in(earlier.definition)


def test_a_constant_takes_the_whole_of_a_tie():
    assert value_at([-1, 0, 2], total(k, relu(x[k]))) == [0, 0, 1]
    assert value_at([-1, 0, 2], total(k, minimum(x[k], 0))) == [1, 0, 0]


def test_variables_share_a_tie():
    assert value_at([3, 3], maximum(x[0], x[1])) == [0.5, 0.5]
    assert value_at([3, 1, 3, 3, 3], reduce("max", k, x[k])) == [0.25, 0, 0.25, 0.25, 0.25]


def test_a_product_has_a_gradient_where_a_factor_is_zero():
    assert value_at([2, 0, 5], reduce("product", k, x[k])) == [0, 10, 0]
