import pytest

from derive.ir.build import add, define, lift, ref, total
from derive.ir.nodes import Add, Array, Call, Det, Domain, Index, Ref, Size, Sum, Tensor
from derive.ir.validate import InvalidExpression, validate

N = Size("N")
i, j = Index("i", N), Index("j", N)
x, labels = Tensor("x", (N,)), Tensor("y", (N,), domain=Domain(integer=True))
misshapen = Tensor("z", (lift(3),), Array((i,), ref(x, i)))


@pytest.mark.parametrize(
    ("root", "fault"),
    [
        (Ref(x, (i, j)), "2 subscripts"),
        (ref(x, ref(x, i)), "not an integer"),
        (Add((Add((i, j)), i)), "not flat"),
        (Call("gamma", (i,)), "no function"),
        (Sum((i, i), i), "twice"),
        (Sum((Index("k", i),), lift(1)), "sizes and constants"),
        (add(Array((i,), i), 1), "array where a number"),
        (Det(Array((i,), i)), "not of a matrix"),
        (Tensor("z", (N,), Array((i,), j)), "j free"),
        (define("w", [], ref(misshapen, 0)), "z: the definition has another shape"),
    ],
)
def test_a_fault_is_named(root, fault):
    validate(total([i], ref(x, ref(labels, i))))
    with pytest.raises(InvalidExpression, match=fault):
        validate(root)
