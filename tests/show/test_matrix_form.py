import pytest

from derive.ir.build import add, call, div, guard, lift, mul, neg, power, ref, sub, total
from derive.ir.nodes import Array, Det, Index, Inverse, Size, Tensor
from derive.show.equations import Equation, Habits, written
from derive.show.matrix_form import matrix_form

M, N, K = Size("M"), Size("N"), Size("K")
i, j, k, l = Index("i", M), Index("j", N), Index("k", K), Index("l", N)
A, B, C, S = Tensor("A", (M, N)), Tensor("B", (M, K)), Tensor("C", (K, N)), Tensor("S", (N, N))
u, v, w = ref(Tensor("u", (M,)), i), ref(Tensor("v", (N,)), j), ref(Tensor("w", (K,)), k)
a, b, c, s = ref(A, i, j), ref(B, i, k), ref(C, k, j), ref(S, j, l)
square = Array((j, l), s)


@pytest.mark.parametrize(
    ("entry", "axes", "expected"),
    [
        (total([k], mul(c, b)), (i, j), "B C"),
        (total([k], mul(b, c)), (j, i), "Cᵀ Bᵀ"),
        (total([i], mul(a, b)), (k, j), "Bᵀ A"),
        (total([k], mul(b, w, c)), (i, j), "B diag(w) C"),
        (total([k, j], mul(b, c, v)), (i,), "B C v"),
        (total([i], mul(a, call("exp", a))), (j,), "(A ⊙ exp(A))ᵀ 𝟏"),
        (neg(div(mul(u, v), N)), (i, j), "-(1/N) u vᵀ"),
        (mul(u, a, v), (i, j), "diag(u) A diag(v)"),
        (sub(add(a, v), u), (i, j), "A + 𝟏 vᵀ - u 𝟏ᵀ"),
        (div(a, sub(1, a)), (i, j), "A / (1 - A)"),
        (mul(total([j], mul(v, v)), u), (i,), "(vᵀ v) u"),
        (total([j], v), (i,), "(𝟏ᵀ v) 𝟏"),
        (total([i, j], mul(a, call("log", a))), (), "tr(Aᵀ log(A))"),
        (total([j], ref(S, j, j)), (), "tr(S)"),
        (mul(Det(square), Inverse(square, l, j)), (j, l), "det(S) (S⁻¹)ᵀ"),
        (add(power(s, 2), guard("==", j, l)), (j, l), "S ⊙ S + I"),
        (mul(v, guard("==", j, l)), (j, l), "diag(v)"),
        (ref(Tensor("r", (lift(1), N)), 0, j), (j,), "rᵀ"),
    ],
)
def test_matrix_form(entry, axes, expected):
    assert written(Equation((entry,), axes), Habits(latex=False)) == [expected]


@pytest.mark.parametrize(
    ("entry", "axes"),
    [
        (mul(a, b), (i, j, k)),
        (total([k], call("exp", mul(b, c))), (i, j)),
        (mul(s, guard("<=", j, l)), (j, l)),
        (mul(i, u), (i,)),
        (ref(A, i, 0), (i,)),
        (ref(S, j, j), (j,)),
        (ref(S, j, add(l, 1)), (j, l)),
        (power(s, 3), (j, l)),
    ],
)
def test_no_matrix_form(entry, axes):
    assert matrix_form(entry, axes) is None


def test_index_form_follows_the_author():
    window = total([k], mul(w, ref(Tensor("x", (add(M, K),)), add(mul(2, i), k))))
    habits = Habits(latex=True, first_index=1, taken={"k"})
    assert written(Equation((window,), (i,)), habits) == [r"\sum_{j} w_j x_{2i+j-2}"]
