from derive.calculus.deltas import contract, eliminate
from derive.ir.text import text
from tests.calculus.formulas import K, N, X, a, i, indices, j, label, m, r, tensor, total, w, x, y

(t,) = indices("t", N - K + 1)
G = tensor("G", N - K + 1)
SCATTER = (i == t + r) * G[t] * w[r]


def test_a_delta_picks_one_term():
    assert eliminate(total(j, (i == j) * x[j]).node) is x[i].node
    assert eliminate(total(j, (j == label[m]) * X[m, j]).node) is X[m, label[m]].node


def test_the_limits_that_are_needed_stay():
    assert text(eliminate(total(j, (j == i + 1) * x[j]).node)) == "[i + 1 < N] x[i+1]"


def test_a_delta_that_needs_a_division_stays():
    strided = total(j, (i == 2 * j) * x[j]).node
    assert eliminate(strided) is strided


def test_a_scatter_is_solved_unless_it_is_to_be_kept():
    assert contract((t.node, r.node), SCATTER.node, keep_scatters=True) is total((t, r), SCATTER).node
    assert contract((t.node, r.node), SCATTER.node).indices == (t.node,)


def test_independent_sums_come_apart():
    assert contract((i.node, j.node, r.node), (a * x[i] * y[j]).node) is (a * total(i, x[i]) * total(j, y[j]) * K).node


def test_a_read_is_not_moved_out_from_under_its_guard():
    guarded = (j < i) * y[j] * x[i - 1]
    assert contract((j.node,), guarded.node) is total(j, guarded).node
