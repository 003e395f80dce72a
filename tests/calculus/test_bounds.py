import itertools
import random

import numpy as np
import pytest

from derive.calculus.affine import tidy
from derive.calculus.bounds import decide, needed
from derive.ir.nodes import Size
from derive.numeric.evaluate import Point
from tests.calculus.formulas import K, M, N, a, absolute, eps, floor, i, indices, j, label, m, maximum, minimum, r

(t,) = indices("t", N - K + 1)
(strided,) = indices("p", floor((N - K) / 2) + 1)
(flat,) = indices("f", K * N)

VERDICTS = {
    "an index is in range": (i < N, [], True),
    "its successor may not be": (i + 1 < N, [], None),
    "it never reaches its extent": (i == N, [], False),
    "a window stays inside": (t + r < N, [], True),
    "a strided window does too": (2 * strided + r < N, [], True),
    "but not one entry further": (2 * strided + r + 1 < N, [], None),
    "a flattened index": (m * N + i < M * N, [], True),
    "of three axes": (m * N * K + i * K + r < M * N * K, [], True),
    "with a computed stride": (m * (N - K + 1) + t < M * (N - K + 1), [], True),
    "with the wrong stride": (m * K + i < M * N, [], None),
    "a quotient": (floor(flat / K) < N, [], True),
    "a label is in range": (label[m] < N, [], True),
    "a condition on sizes": (r < N, [K <= N], True),
    "integers have gaps": (i + 1 <= j, [i < j], True),
    "reals do not": (a + 1 <= eps, [a < eps], None),
    "parity": (2 * i == 2 * j + 1, [], False),
    "an inequation": (i < j, [i <= j, i != j], True),
    "limits with max and min": (i - r < N - K + 1, [maximum(0, i - N + K) <= r, r <= minimum(K - 1, i)], True),
    "an absolute value": (a <= eps, [absolute(a) <= eps], True),
}


@pytest.mark.parametrize("case", VERDICTS)
def test_what_is_decided(case):
    condition, given, verdict = VERDICTS[case]
    assert decide(condition.node, [fact.node for fact in given]) is verdict


def test_guards_that_follow_from_others_are_dropped():
    assert needed([(i <= j).node, (i < j).node, (i < N).node]) == ((i < j).node,)
    assert needed([(i < j).node, (j < i).node]) is None


def test_equal_extents_have_one_spelling():
    assert tidy((floor((N - 3) / 2) + 1).node) is tidy(floor((N - 1) / 2).node)
    assert tidy(floor((K * i + r) / K).node) is i.node


def test_every_verdict_on_random_guards_is_right_at_all_small_sizes():
    chance = random.Random(0)
    parts = [i, j, r, N, K, i * K, floor(i / 2), floor((i + r) / 3), floor(i / K), maximum(i, r), minimum(j, K)]

    def comparison():
        side = sum(chance.choice([-2, -1, 1, 2]) * part for part in chance.sample(parts, 2)) + chance.randint(-1, 1)
        return chance.choice([side < 0, side <= 0, side == 0, side != 0]).node

    points = [Point({Size("N"): n, Size("K"): k}) for n, k in itertools.product((1, 2, 5), (1, 3))]
    axes, decided = (i.node, j.node, r.node), 0
    for _ in range(300):
        condition, *given = (comparison() for _ in range(3))
        if (verdict := decide(condition, given)) is not None:
            decided += 1
            for point in points:
                where = np.all([point.evaluate(fact, axes) for fact in given], axis=0)
                assert (point.evaluate(condition, axes)[where] == verdict).all()
    assert decided > 100
