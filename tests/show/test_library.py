from dataclasses import replace

import pytest
from click.testing import CliRunner

from derive.cli import app
from derive.errors import InputError
from derive.ir.build import define, div, mul, power, ref, total
from derive.ir.nodes import Derivative, Index, Size, Tensor
from derive.layers import LAYERS
from derive.show import derivations, formula
from derive.show.render import render


def show(*arguments):
    return CliRunner().invoke(app, ["show", *arguments], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["tanh"], "tanh′(x) = 1 - tanh(x)² = 1 - y²"),
        (["sigmoid"], "∂L/∂X = ∂L/∂Y ⊙ Y ⊙ (1 - Y)"),
        (["softmax"], "∂y/∂x = diag(y) - y yᵀ"),
        (["softmax_cross_entropy"], "∂L/∂X = (1/N) (P - T)"),
        (["dense"], "∂L/∂W = Xᵀ ∂L/∂Y"),
        (["dense", "--indices"], "∂L/∂b[j] = Σ_n ∂L/∂Y[n,j]"),
        (["dense", "--format", "latex"], r"\frac{\partial L}{\partial W} &= X^\top \frac{\partial L}{\partial Y} \\"),
        (["cnn"], "∂L/∂X⁽²⁰⁾ = (1/N) (X⁽²¹⁾ - Y)"),
        (["linear"], "∂E/∂W⁽²⁾ = Z⁽¹⁾ᵀ ∂E/∂U⁽²⁾"),
        (["recursion"], "δ^l = ∂E/∂u^l = (w^(l+1) δ^(l+1)) ⊙ f′(u^l)"),
        (["recursion"], "∂E/∂w^l[i,j] = δ^l[j] z^(l-1)[i]"),
    ],
)
def test_the_textbook_formulas_are_derived(arguments, line):
    assert line in [printed.strip() for printed in show(*arguments).splitlines()]


def test_p_minus_t_needs_targets_that_sum_to_one():
    unconditional = replace(LAYERS["softmax_cross_entropy"], conditions=())
    assert "(P - T)" not in render(derivations.of_layer(unconditional), latex=False)


def test_an_unknown_name_lists_the_library():
    with pytest.raises(InputError, match="dense, conv2d"):
        show("dens")


def test_one_derivative_is_worked_out():
    i, j = Index("i", Size("M")), Index("j", Size("N"))
    W, x = Tensor("W", (i.extent, j.extent)), Tensor("x", (j.extent,))
    y = define("y", [i], total([j], mul(ref(W, i, j), ref(x, j))))
    loss = define("L", [], div(total([i], power(ref(y, i), 2)), 2))
    assert formula(Derivative(ref(loss), ref(W, i, j)), (i, j), True, 1) == r"y x^\top"
    assert formula(Derivative(ref(y, i), ref(x, j)), (i, j), False, 1) == "W_{ij}"
    assert formula(Derivative(ref(y, i), ref(x, j)), (j, i), True, 1) == r"W^\top"
    assert formula(mul(i, Derivative(ref(loss), ref(y, i))), (i,), True, 1) is None
