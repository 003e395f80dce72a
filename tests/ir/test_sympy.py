import numpy as np
import pytest
import sympy
from sympy import Eq, Function, Idx, IndexedBase, Mod, Piecewise, Product, Sum, Symbol, exp, floor, symbols

from derive.errors import InputError
from derive.ir.build import call, ref
from derive.ir.nodes import FUNCTIONS, Size, Tensor
from derive.ir.sympy_functions import Maximum, scalar_from_sympy, scalar_to_sympy
from derive.ir.sympy_in import SymPyReader
from derive.ir.sympy_out import SymPyWriter
from derive.ir.validate import validate
from derive.numeric.evaluate import Point

N, M = symbols("N M", integer=True, positive=True)
i, j, k = symbols("i j k", integer=True)
x, y, bare = IndexedBase("x", (N,)), IndexedBase("y"), IndexedBase("x")
whole, ranged = IndexedBase("y", (N,)), Idx("i", N)
X = np.array([0.5, -2.0, 3.0, 1.5])
I = np.arange(4)


def value(equation, first_index=0):
    layer = SymPyReader([equation], first_index).layer("test")
    validate(layer.outputs[0])
    return Point({Size("N"): 4}, {layer.inputs[0]: X}).tensor(layer.outputs[0])


EQUATIONS = [
    (Eq(y[k], x[k] / Sum(x[k], (k, 0, N - 1))), X / X.sum()),
    (Eq(y[i], bare[i] / Sum(bare[k], (k, 0, N - 1))), X / X.sum()),
    (Eq(y[ranged], bare[ranged] ** 2), X**2),
    (Eq(y[i], Sum(x[k], (k, 0, i))), X.cumsum()),
    (Eq(y[i], Sum(x[k], (k, i, N - 1))), X[::-1].cumsum()[::-1]),
    (Eq(y[i], Product(x[k], (k, 0, i))), X.cumprod()),
    (Eq(y[i], Maximum(x[k], (k, 0, i))), np.maximum.accumulate(X)),
    (Eq(Symbol("L"), Sum(k * x[k], (k, 1, N - 1))), I @ X),
    (Eq(Symbol("L"), Sum(x[j] * x[k], (k, 0, j), (j, 0, N - 1))), X @ X.cumsum()),
    (Eq(IndexedBase("y", (N - 2,))[i], Sum(x[i + 1 + k], (k, -1, 1))), [X[:3].sum(), X[1:].sum()]),
    (Eq(whole[i], x[floor(i / 2)] * x[Mod(i, 2)]), X[I // 2] * X[I % 2]),
    (Eq(y[i], Piecewise((1, (x[i] < 0) | (x[i] > 2)), (2, x[i] < 1), (exp(x[i]), True))), [2, 1, 1, np.exp(1.5)]),
    (Eq(whole[i], Piecewise((x[i - 1], i >= 1), (0, True))), [0, *X[:3]]),
    (Eq(y[i], 0.1 * sympy.Max(0, x[i], 1) * sympy.sech(x[i])), 0.1 * np.maximum(X, 1) / np.cosh(X)),
]


@pytest.mark.parametrize(("equation", "expected"), EQUATIONS)
def test_an_equation_has_its_value_also_after_a_round_trip(equation, expected):
    np.testing.assert_allclose(value(equation), expected)
    reader = SymPyReader([equation])
    output = reader.layer("test").outputs[0]
    right = SymPyWriter(reader.symbols).expression(output.definition.body)
    left = SymPyWriter().array(output)[equation.lhs.indices] if output.shape else equation.lhs
    np.testing.assert_allclose(value(Eq(left, right)), expected)


def test_entries_may_count_from_one():
    np.testing.assert_allclose(value(Eq(y[i], i * x[1] + Sum(x[k], (k, 1, i))), 1), (I + 1) * X[0] + X.cumsum())


def test_a_bound_index_is_renamed_on_the_way_out():
    reader = SymPyReader([Eq(y[k], x[k] * Sum(x[k], (k, 0, N - 1)))])
    written = SymPyWriter(reader.symbols).expression(reader.tensor(y).definition.body)
    assert str(written) == "x[k]*Sum(x[k'], (k', 0, N - 1))"


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_function_goes_to_sympy_and_back(function):
    leaves = {ref(Tensor(name)): Symbol(name) for name in "ab"}
    node = call(function, *list(leaves)[: FUNCTIONS[function]])
    assert scalar_from_sympy(scalar_to_sympy(node, leaves.get), lambda symbol: ref(Tensor(symbol.name))) is node


def test_the_derivative_of_an_unspecified_function_keeps_its_argument():
    slope = Function("f")(2 * x[i]).diff(x[i])
    reader = SymPyReader([Eq(y[i], slope)])
    assert SymPyWriter(reader.symbols).expression(reader.tensor(y).definition.body) == slope


@pytest.mark.parametrize(
    ("equations", "cause"),
    [
        ([x[i] + 1], "list of equations"),
        ([], "at least one"),
        ([Eq(y[i + 1], x[i])], "distinct indices"),
        ([Eq(y[i], x[i] * x[j])], "j is neither summed"),
        ([Eq(y[i], bare[i] ** 2)], "how far the index i runs"),
        ([Eq(Symbol("L"), Sum(x[k], (k, 1, N)))], "first_index=0"),
        ([Eq(Symbol("L"), Sum(x[k], (k, 0, M - 1)))], "does not stay inside"),
        ([Eq(y[i], x[i]), Eq(y[i], 2 * x[i])], "defined twice"),
        ([Eq(y[i], x[x[i]])], "not an integer"),
        ([Eq(y[i], sympy.gamma(x[i]))], "gamma is not supported"),
        ([Eq(y[i], x[i] * Symbol("x", positive=True))], "two different symbols"),
        ([Eq(Symbol("L"), Sum(x[k], (k, 0, sympy.oo)))], "not supported"),
    ],
)
def test_a_bad_equation_is_refused_with_its_cause(equations, cause):
    with pytest.raises(InputError, match=cause):
        SymPyReader(equations).layer("test")
