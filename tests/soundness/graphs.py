"""Seeded random layers. Each is well shaped, and defined at every point of its inputs' domains."""

import random
from fractions import Fraction

from derive.ir.build import add, call, define, div, guard, lift, mul, neg, power, ref, sub, total
from derive.ir.nodes import Array, Det, Domain, Index, Inverse, Reduce, Size, Tensor, Unknown
from derive.ir.statements import Condition, Layer
from derive.ir.walk import graph

SIZES = tuple(map(Size, "NMK"))
HALF = Fraction(1, 2)
INPUT_NAMES, VALUE_NAMES, AXIS_LETTERS = "xabcwuvzAB", "hqrsyPQRSUVYZ", "ijk"

ENTRYWISE = (
    *(
        lambda u, name=name: call(name, u)
        for name in ("tanh", "sigmoid", "softplus", "erf", "sin", "cos", "atan", "abs")
    ),
    lambda u: call("exp", neg(power(u, 2))),
    lambda u: call("log", add(power(u, 2), 1)),
    lambda u: power(add(power(u, 2), 1), HALF),
    lambda u: div(u, add(power(u, 2), 2)),
    lambda u: power(u, 3),
    lambda u: mul(u, call("sigmoid", u)),
    lambda u: call("max", 0, u),
    lambda u: call("max", -1, call("min", u, HALF)),
    lambda u: add(mul(guard("<", 0, u), u), mul(Fraction(1, 5), guard("<=", u, 0), u)),
)


def random_layer(seed, unknowns=True, reshapes=False):
    """With `reshapes`, subscripts may also be divided, wrapped round or clamped, and two axes made one."""
    return _Builder(seed, unknowns, reshapes).layer()


def axes(shape):
    return [Index(letter, extent) for letter, extent in zip(AXIS_LETTERS, shape, strict=False)]


class _Builder:
    """Each step defines one tensor from the last, which it reads as `entry` over the indices `at`."""

    def __init__(self, seed, unknowns, reshapes):
        self.random = random.Random(seed)
        self.name = f"random_{seed}"
        self.input_names, self.value_names = iter(INPUT_NAMES), iter(VALUE_NAMES)
        self.conditions = []
        self.values = [self.input(*(self.extent() for _ in range(self.random.choice([1, 1, 1, 1, 2, 2, 2, 3]))))]
        self.anywhere = [self.entrywise, self.entrywise, self.combine, self.spread] + [self.unknown] * unknowns
        self.along_an_axis = [self.contract, self.contract, self.reduce, self.softmax, self.normalise, self.running]
        self.along_an_axis += [self.window, self.padded_window, self.pool, self.gather, self.matrix, self.weighted]
        self.along_an_axis += [self.resample, self.flatten] if reshapes else []

    def layer(self):
        for _ in range(self.random.choice([1, 1, 1, 2, 2, 2, 2, 3, 3, 4])):
            last = self.values[-1]
            self.at = axes(last.shape)
            self.entry = ref(last, *self.at)
            self.axis = self.random.choice(self.at) if self.at else None
            self.values.append(self.define(*self.random.choice(self.anywhere + self.along_an_axis * bool(self.at))()))
        inputs = tuple(tensor for tensor in graph(self.values[-1:]) if tensor.definition is None)
        wrt = tuple(tensor for tensor in inputs if not tensor.domain.integer)
        return Layer(self.name, inputs, (self.values[-1],), wrt, tuple(self.conditions))

    def extent(self):
        return self.random.choice([*SIZES, *SIZES, lift(3)])

    def input(self, *shape, **domain):
        return Tensor(next(self.input_names), shape, domain=Domain(**domain))

    def define(self, indices, body):
        return define(next(self.value_names), indices, body)

    def read(self, subscript):
        """The last tensor, with this subscript on the chosen axis."""
        return ref(self.values[-1], *(subscript if index is self.axis else index for index in self.at))

    def along(self):
        """An index to sum over the chosen axis with."""
        return Index("m", self.axis.extent)

    def others(self):
        return [index for index in self.at if index is not self.axis]

    def resized(self, extent):
        """The new index of the chosen axis, and all the indices with it."""
        index = Index(self.axis.name, extent)
        return index, [index if other is self.axis else other for other in self.at]

    def entrywise(self):
        return self.at, self.random.choice(ENTRYWISE)(self.entry)

    def unknown(self):
        return self.at, Unknown("f", (Array((), self.entry),))

    def combine(self):
        """With an earlier value of the same shape, which makes two paths, or with a new input that is broadcast."""
        earlier = [value for value in self.values[:-1] if value.shape == self.values[-1].shape]
        some = self.random.sample(self.at, self.random.randint(0, len(self.at)))
        if earlier:
            other = ref(self.random.choice(earlier), *self.at)
        else:
            other = ref(self.input(*(index.extent for index in some)), *some)
        return self.at, self.random.choice([add, sub, mul, mul, lambda u, v: call("max", u, v)])(self.entry, other)

    def spread(self):
        """An outer product, or for a matrix its transpose."""
        if len(self.at) > 1:
            return self.at[::-1], self.entry
        index = Index(AXIS_LETTERS[len(self.at)], self.extent())
        return [*self.at, index], mul(self.entry, ref(self.input(index.extent), index))

    def contract(self):
        m, (index, at) = self.along(), self.resized(self.extent())
        order = self.random.choice([(index, m), (m, index)])
        return at, total([m], mul(ref(self.input(*(each.extent for each in order)), *order), self.read(m)))

    def reduce(self):
        m = self.along()
        term = self.read(m)
        bodies = [total([m], term), div(total([m], power(term, 2)), m.extent)]
        bodies += [Reduce(op, (m,), term) for op in ("max", "logsumexp", "product")]
        return self.others(), self.random.choice(bodies)

    def softmax(self):
        m = self.along()
        return self.at, div(call("exp", self.entry), total([m], call("exp", self.read(m))))

    def normalise(self):
        m = self.along()
        epsilon = ref(self.input(low=lift(0), strict=True))
        mean = ref(self.define(self.others(), div(total([m], self.read(m)), m.extent)), *self.others())
        centre = self.random.choice([mean, 0])
        variance = self.define(self.others(), add(total([m], power(sub(self.read(m), centre), 2)), epsilon))
        return self.at, mul(sub(self.entry, centre), power(ref(variance, *self.others()), -HALF))

    def running(self):
        """Triangular sums, sums without the diagonal, and a causal softmax."""
        m = self.along()
        if self.random.random() < 0.25:
            return self.at, sub(self.entry, Reduce("logsumexp", (m,), self.read(m), (guard("<=", m, self.axis),)))
        limit = guard(self.random.choice(["<", "<=", "!="]), *self.random.sample([m, self.axis], 2))
        return self.at, total([m], mul(limit, self.read(m)))

    def weighted(self):
        """A weighted mean, whose weights sum to one."""
        m = self.along()
        weights = ref(self.input(m.extent), m)
        self.conditions.append(Condition(guard("==", total([m], weights), 1)))
        return self.others(), total([m], mul(weights, self.read(m)))

    def strided(self):
        """The tap of a window, the indices of the result and the entry under the tap. None if no window fits."""
        if self.axis.extent not in SIZES:
            return None
        tap, stride = Index("t", self.random.choice([lift(2), lift(3), Size("T")])), self.random.choice([1, 2])
        room = sub(self.axis.extent, tap.extent)
        index, at = self.resized(add(room if stride == 1 else call("floor", div(room, stride)), 1))
        self.conditions.append(Condition(guard("<=", tap.extent, self.axis.extent)))
        return tap, at, self.read(add(mul(stride, index), tap))

    def window(self):
        if not (found := self.strided()):
            return self.padded_window()
        tap, at, entry = found
        return at, total([tap], mul(ref(self.input(tap.extent), tap), entry))

    def pool(self):
        if not (found := self.strided()):
            return self.reduce()
        tap, at, entry = found
        return at, Reduce("max", (tap,), entry)

    def padded_window(self):
        tap = Index("t", self.random.choice([lift(2), Size("T")]))
        back = mul(self.random.choice([1, 2]), tap)
        term = mul(guard("<=", back, self.axis), ref(self.input(tap.extent), tap), self.read(sub(self.axis, back)))
        return self.at, total([tap], term)

    def gather(self):
        index, at = self.resized(self.extent())
        picks = self.input(index.extent, low=lift(0), high=sub(self.axis.extent, 1), integer=True)
        return at, self.read(ref(picks, index))

    def resample(self):
        """Each entry repeated, a cyclic convolution, or a shift that stops at the edge."""
        extent, times = self.axis.extent, self.random.choice([lift(2), Size("T")])
        index, at = self.resized(mul(times, extent))
        m = self.along()
        wrapped = sub(sub(self.axis, m), mul(extent, call("floor", div(sub(self.axis, m), extent))))
        clamped = self.random.choice(
            [call("max", sub(self.axis, 1), 0), call("min", add(self.axis, 1), sub(extent, 1))]
        )
        return self.random.choice(
            [
                (at, self.read(call("floor", div(index, times)))),
                (self.at, total([m], mul(ref(self.input(extent), m), self.read(wrapped)))),
                (self.at, self.read(clamped)),
            ]
        )

    def flatten(self):
        if len(self.at) < 2:
            return self.resample()
        *kept, high, low = self.at
        flat, (m, n) = Index(high.name, mul(high.extent, low.extent)), (Index("m", high.extent), Index("n", low.extent))
        entry = ref(self.values[-1], *kept, m, n)
        return [*kept, flat], total([m, n], mul(guard("==", flat, add(mul(m, n.extent), n)), entry))

    def matrix(self):
        """The inverse or the log determinant of I + UUᵀ, which is never singular."""
        row, column = axes([self.axis.extent] * 2)
        rest = [Index(letter, index.extent) for letter, index in zip("mn", self.others(), strict=False)]
        position = self.at.index(self.axis)
        factors = [ref(self.values[-1], *rest[:position], index, *rest[position:]) for index in (row, column)]
        gram = self.define([row, column], add(total(rest, mul(*factors)), guard("==", row, column)))
        matrix = Array((row, column), ref(gram, row, column))
        return self.random.choice([([row, column], Inverse(matrix, row, column)), ([], call("log", Det(matrix)))])
