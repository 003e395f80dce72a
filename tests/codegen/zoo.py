"""Small layers in index notation, each of which takes some path through the compiler that the library does not."""

from fractions import Fraction

from derive.ir.build import add, call, define, div, guard, lift, mul, neg, power, ref, sub, total
from derive.ir.nodes import Array, Det, Domain, Index, Inverse, Reduce, Size, Tensor
from derive.ir.statements import Condition, Layer
from derive.ir.walk import graph
from tests.numeric.notation import HALF, POSITIVE, exp, log, sigmoid, sqrt

N, M, K, G = map(Size, "NMKG")
i, j, l = (Index(name, N) for name in "ijl")
m, o, k, g = Index("m", M), Index("o", M), Index("k", K), Index("g", G)
r, s = Index("r", lift(2)), Index("s", lift(3))
x, y, w = Tensor("x", (N,)), Tensor("y", (N,)), Tensor("w", (K,))
X, Z, A = Tensor("X", (N, M)), Tensor("Z", (N, M)), Tensor("A", (N, N))
labels = Tensor("c", (N,), domain=Domain(lift(0), sub(M, 1), integer=True))
mask = Tensor("b", (N, M), domain=Domain(lift(0), lift(1), integer=True))
targets = Tensor("t", (N, M), domain=Domain(lift(0), lift(1)))
scale = ref(Tensor(r"\gamma", domain=POSITIVE))

ZOO = {}


def layer(*outputs, conditions=(), name="layer"):
    inputs = tuple(tensor for tensor in graph(outputs) if tensor.definition is None)
    return Layer(name, inputs, outputs, tuple(tensor for tensor in inputs if not tensor.domain.integer), conditions)


def keep(name, indices, body, *conditions):
    assert name not in ZOO
    ZOO[name] = layer(define("Y", indices, body), conditions=tuple(map(Condition, conditions)), name=name)


def floor(numerator, denominator):
    return call("floor", div(numerator, denominator))


def inside(subscript, extent):
    return mul(guard("<=", 0, subscript), guard("<", subscript, extent))


def softmax_of(logits, weight=lambda index: 1):
    """Over the second axis, as a textbook writes it."""
    return div(mul(weight(m), exp(logits(m))), total([o], mul(weight(o), exp(logits(o)))))


def row(index):
    return ref(X, i, index)


P = define("P", [i, m], softmax_of(row))

# Subscripts
keep("reversed", [i], mul(ref(x, sub(sub(N, 1), i)), ref(y, i)))
p = Index("p", sub(N, 1))
keep("differences", [p], power(sub(ref(x, add(p, 1)), ref(x, p)), 2))
keep("shifted", [i], mul(guard("<=", 1, i), log(add(power(ref(x, sub(i, 1)), 2), 1))))
keep("first_and_last", [m], mul(ref(X, 0, m), ref(X, sub(N, 1), m)))
keep("diagonal", [i], mul(ref(A, i, i), ref(x, i)))
keep("diagonal_matrix", [i, j], add(mul(guard("==", i, j), ref(x, i)), ref(A, j, i)))
keep("one_hot", [i, m], mul(guard("==", m, ref(labels, i)), ref(x, i)))
keep("segment_sum", [m], total([i], mul(guard("==", ref(labels, i), m), ref(x, i))))
keep("column_lookup", [j, i], ref(X, j, ref(labels, i)))
keep("next_label", [i], mul(guard("<", add(ref(labels, i), 1), M), ref(X, i, add(ref(labels, i), 1))))
keep("relative_position", [i, j], mul(ref(A, i, j), ref(Tensor("e", (sub(mul(2, N), 1),)), add(sub(i, j), N, -1))))
keep("circular", [i], total([k], mul(ref(w, k), ref(x, sub(add(i, k), mul(N, floor(add(i, k), N)))))))
p = Index("p", mul(2, N))
keep("upsample", [p, m], ref(X, floor(p, 2), m))
q = Index("q", mul(3, M))
keep("upsample_both", [p, q], ref(X, floor(p, 2), floor(q, 3)))
keep("shared_rows", [p, m], mul(ref(X, floor(p, 2), m), ref(Tensor("u", (p.extent,)), p)))
keep("pixel_shuffle", [p], ref(Tensor("U", (lift(2), N)), sub(p, mul(2, floor(p, 2))), floor(p, 2)))
keep("concatenate", [p], add(mul(guard("<", p, N), ref(x, p)), mul(guard("<=", N, p), ref(y, sub(p, N)))))
pairs = Tensor("u", (mul(2, N),))
even, odd, angle = ref(pairs, mul(2, i)), ref(pairs, add(mul(2, i), 1)), mul(i, power(100, neg(div(i, N))))
turned = (sub(mul(even, call("cos", angle)), mul(odd, call("sin", angle))), add(mul(even, call("sin", angle)), odd))
keep("rotary", [p], add(*(total([i], mul(guard("==", p, add(mul(2, i), at)), turned[at])) for at in (0, 1))))
keep("gated_halves", [i], mul(ref(pairs, i), sigmoid(ref(pairs, add(i, N)))))
grouped = Tensor("u", (N, mul(G, K)))
keep("group_mean", [i, g], div(total([k], ref(grouped, i, add(mul(g, K), k))), K))

# Windows
keep(
    "same_padding",
    [i, m],
    total([s], mul(inside(add(i, s, -1), N), ref(Tensor("f", (lift(3), M)), s, m), ref(X, add(i, s, -1), m))),
)
keep("true_convolution", [i], total([k], mul(guard("<=", k, i), ref(w, k), ref(x, sub(i, k)))))
p = Index("p", floor(N, 2))
keep("average_pool", [p, m], div(total([r], ref(X, add(mul(2, p), r), m)), 2))
keep("padded_max_pool", [i], Reduce("max", (s,), ref(x, add(i, s, -1)), inside(add(i, s, -1), N).children))
p = Index("p", add(floor(sub(N, K), G), 1))
keep("any_stride", [p], total([k], mul(ref(w, k), ref(x, add(mul(G, p), k)))), guard("<=", K, N))
p = Index("p", add(mul(2, sub(N, 1)), K))
keep("transposed_convolution", [p], total([i, k], mul(guard("==", p, add(mul(2, i), k)), ref(x, i), ref(w, k))))
keep(
    "transposed_by_subscript", [p], total([i], mul(inside(sub(p, mul(2, i)), K), ref(x, i), ref(w, sub(p, mul(2, i)))))
)
p = Index("p", sub(N, 2))
channels_last = mul(ref(Tensor("F", (lift(3), M, K)), s, m, k), ref(X, add(p, s), m))
keep("channels_last", [p, k], total([s, m], channels_last), guard("<=", 3, N))
keep(
    "three_offsets",
    [p],
    total([r, Index("q", lift(2))], power(ref(x, add(p, r, Index("q", lift(2)))), 2)),
    guard("<=", 3, N),
)

# Reductions and matrices
keep("prefix_sum", [i, m], total([j], mul(guard("<=", j, i), ref(X, j, m))))
keep("exclusive_sum", [i, m], total([j], mul(guard("<", j, i), ref(X, j, m))))
keep("discounted", [i], total([j], mul(guard("<=", i, j), power(HALF, sub(j, i)), ref(x, j))))
keep("polynomial", [i], total([k], mul(ref(w, k), power(ref(x, i), k))))
keep("product", [i], Reduce("product", (m,), ref(X, i, m)))
keep("max_of_scores", [i], Reduce("max", (j,), total([m], mul(ref(X, i, m), ref(Z, j, m)))))
keep("third_of_max", [i], div(Reduce("max", (m,), mul(Fraction(7, 10), ref(X, i, m), ref(Z, i, m))), 3))
largest = define("h", [i, j], Reduce("max", (m,), ref(Tensor("T", (N, N, M)), i, j, m)))
keep("normalised_max", [i, j], div(ref(largest, i, j), sqrt(add(total([l], power(ref(largest, i, l), 2)), scale))))
keep("distances", [i, j], sqrt(add(total([m], power(sub(ref(X, i, m), ref(Z, j, m)), 2)), scale)))
norms = [sqrt(total([o], power(ref(tensor, i, o), 2))) for tensor in (X, Z)]
keep("cosine", [i], div(total([m], mul(ref(X, i, m), ref(Z, i, m))), mul(*norms)))
keep("quadratic_form", [], total([i, j], mul(ref(x, i), ref(A, i, j), ref(x, j))))
keep("broadcast", [i, m], ref(x, i))
keep("constant", [i], add(mul(0, ref(x, i)), ref(y, 0), sqrt(N), i))
matrix = Array((i, j), add(ref(A, i, j), mul(9, guard("==", i, j))))
keep("solve", [l], total([j], mul(Inverse(matrix, l, j), ref(x, j))))
diagonal = Array((i, j), mul(guard("==", i, j), add(power(ref(x, i), 2), 1)))
keep("diagonal_solve", [l], total([j], mul(Inverse(diagonal, l, j), ref(y, j))))
keep("determinant", [], Det(matrix))
keep("log_density", [], log(div(exp(ref(x, 0)), sqrt(mul(power(7, N), Det(matrix))))))
keep("stacked_log_det", [m], log(Det(Array((i, j), add(mul(ref(X, i, m), ref(X, j, m)), guard("==", i, j))))))

# Cases
keep("elu", [i, m], add(mul(guard("<", 0, row(m)), row(m)), mul(guard("<=", row(m), 0), scale, sub(exp(row(m)), 1))))
keep("guarded_root", [i], mul(guard("<", 0, ref(x, i)), add(sqrt(ref(x, i)), div(1, ref(x, i)), log(ref(x, i)))))
keep(
    "hinge",
    [],
    total([i, m], mul(guard("!=", m, ref(labels, i)), call("max", 0, add(sub(row(m), row(ref(labels, i))), 1)))),
)
keep("steps", [i], mul(ref(y, i), add(mul(guard("<", 0, ref(x, i)), 2), mul(guard("<=", ref(x, i), 0), 3))))
keep("probit", [i, m], log(div(add(1, call("erf", row(m))), 2)))
keep("normal_bin", [i, m], log(sub(call("erf", add(row(m), scale)), call("erf", sub(row(m), scale)))))
keep("repulsion", [i, m], log(add(1, neg(exp(neg(power(row(m), 2)))), Fraction(1, 1000))))
large = [guard("<", -1, log(power(ref(tensor, i, m), 2))) for tensor in (X, Z)]
keep("both_large", [i, m], mul(*large, ref(x, i)))
keep("root_before_its_test", [i], mul(guard("<", HALF, sqrt(ref(x, i))), guard("<", 0, ref(x, i)), ref(y, i)))
keep("dropout", [i, m], div(mul(ref(mask, i, m), row(m)), sub(1, Fraction(1, 10))))

# These stay finite for logits of any size.
STABLE = len(ZOO)
keep("swish", [i, m], div(row(m), add(1, exp(neg(mul(scale, row(m)))))))
keep("logistic_ratio", [i, m], div(exp(row(m)), add(1, exp(row(m)))))
keep("mish", [i, m], mul(row(m), call("tanh", log(add(1, exp(row(m)))))))
keep("tanh_ratio", [i, m], div(sub(exp(row(m)), exp(neg(row(m)))), add(exp(row(m)), exp(neg(row(m))))))
keep("log_cosh", [], total([i, m], log(call("cosh", row(m)))))
keep("squashed_log_density", [i, m], log(sub(1, power(call("tanh", row(m)), 2))))
keep("entropy", [i], neg(total([m], mul(ref(P, i, m), log(ref(P, i, m))))))
Q = define("Q", [i, m], softmax_of(lambda index: div(ref(Z, i, index), scale)))
keep("divergence", [], total([i, m], mul(ref(Q, i, m), log(div(ref(Q, i, m), ref(P, i, m))))))
chosen = ref(P, i, ref(labels, i))
keep("focal", [], neg(total([i], mul(power(sub(1, chosen), 2), log(chosen)))))
keep("focal_any_power", [], neg(total([i], mul(power(sub(1, chosen), scale), log(chosen)))))
keep("clipped_elu", [i, m], add(call("max", 0, row(m)), call("min", 0, mul(scale, sub(exp(row(m)), 1)))))
keep("hyperbolic_ratio", [i, m], div(call("sinh", row(m)), call("cosh", row(m))))
keep("gaussian_mixture", [i], log(total([k], exp(neg(power(sub(ref(x, i), ref(w, k)), 2))))))
chance = ref(define("p", [i, m], sigmoid(row(m))), i, m)
keep("binary_focal", [], total([i, m], mul(ref(targets, i, m), power(sub(1, chance), scale), log(chance))))
keep("either_label", [i, m], log(add(mul(ref(mask, i, m), chance), mul(sub(1, ref(mask, i, m)), sub(1, chance)))))
keep("masked_softmax", [i, m], softmax_of(row, lambda index: guard("<=", index, i)))
E = define("E", [i, m], exp(row(m)))
keep("softmax_in_steps", [i, m], mul(ref(E, i, m), ref(define("R", [i], div(1, total([o], ref(E, i, o)))), i)))
keep("softmax_plus_one", [i, m], div(exp(row(m)), add(1, total([o], exp(row(o))))))
keep("contrastive", [i], log(div(exp(ref(x, i)), add(exp(ref(x, i)), total([m], exp(row(m)))))))
keep("mixture", [i], log(total([m], mul(ref(Tensor(r"\pi", (M,), domain=POSITIVE), m), exp(row(m))))))
keep("mean_exponential", [], log(div(total([i, m], exp(row(m))), mul(N, M))))
weights = total([m], mul(exp(row(m)), ref(Tensor("V", (M, K)), m, k)))
keep("late_normalisation", [i, k], div(weights, total([m], exp(row(m)))))
keep("softplus_in_bits", [i, m], log(add(1, power(2, row(m)))))
keep("log_softplus", [i, m], log(log(add(1, exp(row(m))))))
keep("logistic_bin", [i, m], log(sub(sigmoid(add(row(m), scale)), sigmoid(sub(row(m), scale)))))
keep("log_likelihood", [i], log(Reduce("product", (m,), chance)))
keep("stick_breaking", [i, o], Reduce("product", (m,), sub(1, chance), (guard("<", m, o),)))
keep("tanh_exp", [i, m], mul(row(m), call("tanh", exp(row(m)))))
keep("gumbel", [i, m], exp(neg(exp(neg(row(m))))))
keep("signed_average", [i, m], div(add(mul(ref(E, i, m), ref(y, i)), ref(y, 0)), add(ref(E, i, m), 1)))
keep(
    "log_of_cases",
    [i, m],
    log(add(*(mul(guard(op, ref(mask, i, m), 1), p) for op, p in (("==", chance), ("!=", sub(1, chance)))))),
)
keep("log_of_squashed", [i, m], log(sub(1, div(add(call("tanh", row(m)), 1), 2))))
keep("unlikelihood", [i], log(sub(1, chosen)))
keep("unlikelihood_of_all", [i, m], log(sub(1, ref(P, i, m))))
keep("noisy_or", [i], log(sub(1, Reduce("product", (m,), sub(1, chance)))))
keep("next_token", [], total([i], mul(guard("<", add(i, 1), N), ref(y, i), log(ref(P, i, ref(labels, add(i, 1)))))))
earlier = total([j], mul(guard("<", j, i), exp(ref(x, j))))
keep("all_but_the_first_row", [], total([i], mul(guard("<=", 1, i), ref(y, i), log(earlier))))
STABLE = list(ZOO)[STABLE:]

cell = define("c", [i], mul(sigmoid(ref(x, i)), ref(y, i)))
ZOO["two_outputs"] = layer(define("h", [i], call("tanh", ref(cell, i))), cell, name="two_outputs")
keep("shifted_by_another_maximum", [i, m], exp(sub(row(m), Reduce("max", (o,), ref(Z, i, o)))))
keep("shifted_by_earlier_maximum", [i, m], exp(sub(row(m), Reduce("max", (o,), row(o), (guard("<=", o, 0),)))))
keep("quadratic_form_of_each_column", [m], total([i, j], mul(ref(X, i, m), ref(A, i, j), ref(X, j, m))))
volume = Tensor("V", (N, M, K))
keep("squeezed", [i], total([m, k], mul(sigmoid(ref(x, i)), exp(ref(volume, i, m, k)))))
keep("largest_of_each_map", [i], Reduce("max", (m, k), ref(volume, i, m, k)))
keep("plain_sum", [i, m], add(row(m), ref(Z, i, m)))
