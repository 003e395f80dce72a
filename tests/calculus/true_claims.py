"""Claims that must be proved. Each function yields the claims of one kind."""

from tests.calculus.formulas import *  # noqa: F403

# ruff: noqa: F405


def scalar_algebra():
    yield claim(d((3 * a**2 + 9) ** 4, a), 4 * (3 * a**2 + 9) ** 3 * 6 * a)
    yield claim((a**2 - b**2) / (a - b), a + b)
    yield claim(1 / (1 + 2 * a + a**2), (1 + a) ** -2)
    yield claim(sqrt(a**2), absolute(a))
    yield claim(sqrt(a) * sqrt(a), a)
    yield claim(sqrt(2 / pi) * sqrt(2 * pi), 2)
    yield claim(d(sqrt(1 - a**2), a), -a / sqrt(1 - a**2))
    yield claim(d(1 / (sqrt(a**2 + eps) + 1), a), -a / sqrt(a**2 + eps) / (sqrt(a**2 + eps) + 1) ** 2)
    yield claim(log(a) + log(b), log(a * b))
    yield claim(log(1 - tanh(a) ** 2), 2 * (log(2) - a - call("softplus", -2 * a)))
    yield claim(exp(log(a)), a)
    yield claim(sqrt(a) * sqrt(b), sqrt(a * b))
    u = exp(a * x[i])
    yield claim(d(total(i, log((1 + u) / (2 + u))), a), total(i, x[i] * u / ((1 + u) * (2 + u))))


def variable_exponents():
    yield claim(d(a**N, a), N * a ** (N - 1))
    yield claim(d(a**b, a), b * a ** (b - 1))
    yield claim(d(a**b, b), a**b * log(a))
    yield claim(2**a * 3**a, 6**a)
    yield claim(log((2 * pi * eps**2) ** (-N / 2)), -N / 2 * log(2 * pi) - N * log(eps))


def activations():
    yield claim(d(1 / (1 + exp(-a)), a), sigmoid(a) * (1 - sigmoid(a)))
    yield claim(d((exp(a) - exp(-a)) / (exp(a) + exp(-a)), a), 1 - tanh(a) ** 2)
    yield claim(d(tanh(a), a), call("cosh", a) ** -2)
    yield claim(tanh(a), 2 * sigmoid(2 * a) - 1)
    yield claim(d(a * sigmoid(b * a), a), b * a * sigmoid(b * a) + sigmoid(b * a) * (1 - b * a * sigmoid(b * a)))
    cdf = (1 + call("erf", a / sqrt(2))) / 2
    yield claim(d(a * cdf, a), cdf + a * exp(-(a**2) / 2) / sqrt(2 * pi))
    u = sqrt(2 / pi) * (a + 0.044715 * a**3)
    slope = sqrt(2 / pi) * (1 + 0.134145 * a**2)
    yield claim(d(a * (1 + tanh(u)) / 2, a), (1 + tanh(u)) / 2 + a * slope / call("cosh", u) ** 2 / 2)
    yield claim(relu(a) + log(1 + exp(-absolute(a))), call("softplus", a))
    signed = let("s", (), sign(a) * log(1 + absolute(a)))[()]
    yield claim(d(signed, a), exp(-absolute(signed)))
    yield claim(total(j, y[j] * (sigmoid(x[i] - x[j]) + sigmoid(x[j] - x[i]))), total(j, y[j]))
    yield claim(d(call("sg", a) * a, a), a)


def trigonometry():
    yield claim(sin(a) ** 2 + cos(a) ** 2, 1)
    yield claim(d(call("tan", a), a), cos(a) ** -2)
    yield claim(d(sin(a) ** 2, a), sin(2 * a))
    yield claim(cos(i * a) * cos(j * a) + sin(i * a) * sin(j * a), cos((j - i) * a))
    yield claim(sin(a + pi / 2), cos(a))
    yield claim(d(cos(call("acos", a) + b), a), cos(b) + a * sin(b) / sqrt(1 - a**2))
    yield claim(sin(call("atan", a)), a / sqrt(1 + a**2))


def cases():
    residual = let("r", i, x[i] - y[i])
    small = absolute(residual[i]) <= eps
    huber = total(
        i, small * residual[i] ** 2 / 2 + (absolute(residual[i]) > eps) * eps * (absolute(residual[i]) - eps / 2)
    )
    clipped = maximum(-eps, minimum(eps, residual[i]))
    yield claim(d(huber, x[i]), clipped)
    yield claim(d(huber, eps), total(i, relu(absolute(residual[i]) - eps)))
    yield claim(total(i, g[i] * d(huber, x[i])), total(i, g[i] * clipped))
    yield claim(d(relu(a), a), a >= 0)
    yield claim(d(absolute(a - b), a), sign(a - b), given(a != b))
    yield claim(d(relu(a), a), 1, given(a > 0))
    yield claim(d(maximum(a, a), a), 1)
    elu = let("u", (), (a > 0) * a + (a <= 0) * eps * (exp(a) - 1))[()]
    yield claim(d(elu, a), (elu > 0) + (elu <= 0) * (elu + eps))
    margin = total(m, X[m, i] * Y[m, i]) - total(m, X[m, j] * Y[m, i]) + 1
    yield claim(margin > 0, margin >= 0)
    top = let("t", m, reduce("max", k, X[m, k]))
    yield claim(d(top[m], X[m, i]), X[m, i] >= top[m])
    top = let("t", (), reduce("max", m, reduce("max", k, X[m, k])))[()]
    yield claim(d(top, X[m, i]), X[m, i] == top)
    top = let("t", (), reduce("max", k, relu(x[k])))[()]
    yield claim(d(top, x[i]), (x[i] > 0) * (x[i] == top) / total(k, relu(x[k]) == top))
    z = let("z", m, total(i, X[m, i] * x[i]))
    yield claim(d(total(m, relu(z[m])), x[i]), total(m, (1 - (z[m] < 0)) * X[m, i]))


def maxima():
    distance = let("D", (m, i), total(r, (tensor("U", M, K)[m, r] - tensor("V", N, K)[i, r]) ** 2))
    nearest = let("c", m, -reduce("max", k, -distance[m, k]))
    yield claim(d(total(m, nearest[m]), distance[m, i]), distance[m, i] == nearest[m])
    top = let("t", m, reduce("max", k, X[m, k]))
    yield claim(total(i, d(loss_of(top), X[m, i])), d(loss_of(top), top[m]))
    squashed = let("h", (m, i), tanh(X[m, i] + y[i]))
    top = let("t", i, reduce("max", m, squashed[m, i]))
    yield claim(d(loss_of(top), y[i]), d(loss_of(top), top[i]) * (1 - top[i] ** 2))
    (t,) = indices("t", N - K + 1)
    out = let("o", t, total(r, w[r] * x[t + r]))
    top = let("t", (), reduce("max", t, out[t]))[()]
    yield claim(d(top, out[t]), out[t] == top)
    s, t = indices("st", 2)
    image = tensor("I", 2 * N, 2 * N)
    top = let("t", i, reduce("max", s, reduce("max", t, image[2 * i + s, t])))
    yield claim(total(s, (s <= 1) * total(t, image[2 * i + s, t] == top[i])), 1)
    (wide,) = indices("s", N + 1)
    yield claim(total((t, wide), (wide < 2) * (image[2 * i + wide, t] == top[i])), 1)
    signal, (t,) = tensor("s", 2 * N), indices("t", 2 * N)
    top = let("t", i, maximum(signal[2 * i], signal[2 * i + 1]))
    loss, half = loss_of(top), floor(t / 2)
    yield claim(d(loss, signal[t]), d(loss, top[half]) * (signal[t] == top[half]))


def softmax_and_cross_entropy():
    yield claim(d(p[i], x[j]), p[i] * ((i == j) - p[j]))
    yield claim(d(p[i], x[j]), p[i] * (1 - p[i]), given(i == j))
    yield claim(d(p[i], x[j]), -p[i] * p[j], given(i != j))
    yield claim(total(i, p[i]), 1)
    loss, normalised = -total(i, y[i] * log(p[i])), given(total(k, y[k]) == 1)
    yield claim(d(loss, x[i]), p[i] - y[i], normalised)
    yield claim(-y[i] * (1 - p[i]) + total(k, (k != i) * y[k] * p[i]), p[i] - y[i], normalised)
    yield claim(d(loss, x[i]), p[i] - y[i], given(y[0] + total(k, (k >= 1) * y[k]) == 1))
    yield claim(d(-total(m, log(P[m, label[m]])) / M, X[m, i]), (P[m, i] - (i == label[m])) / M)
    yield claim(d(total(m, x[label[m]] * X[m, label[m]]), x[i]), total(m, (label[m] == i) * X[m, i]))
    rows = given(total(k, Y[n, k]) == 1, n)
    smooth = let("Q", (m, i), (1 - a) * Y[m, i] + a / N)
    yield claim(d(-total((m, i), smooth[m, i] * log(P[m, i])), X[m, i]), P[m, i] - smooth[m, i], rows)
    yield claim(total((m, i), Y[m, i] * P[m, j]), total(m, P[m, j]), rows)
    yield claim(d(d(reduce("logsumexp", k, x[k]), x[i]), x[j]), (i == j) * p[i] - p[i] * p[j])
    top = reduce("max", k, x[k])
    yield claim(d(exp(x[i] - top) / total(k, exp(x[k] - top)), x[j]), p[i] * ((i == j) - p[j]))
    yield claim(-log(reduce("product", i, p[i] ** y[i])), loss)
    others = total(k, (k != i) * exp(A[i, k]))
    yield claim(d(total(i, log(others)), A[i, j]), (i != j) * exp(A[i, j]) / others)


def binary_labels():
    for t in (tensor("t", M, choices=(0, 1)), tensor("t", M, low=0, high=1, integer=True)):
        z = let("z", m, total(i, X[m, i] * x[i]) + b)
        q = let("q", m, 1 / (1 + exp(-z[m])))
        loss = -total(m, t[m] * log(q[m]) + (1 - t[m]) * log(1 - q[m]))
        yield claim(d(loss, x[i]), total(m, (q[m] - t[m]) * X[m, i]))
        yield claim(loss, total(m, log(1 + exp(z[m])) - t[m] * z[m]))
        yield claim(-log(reduce("product", m, q[m] ** t[m] * (1 - q[m]) ** (1 - t[m]))), loss)
        yield claim(t[m] ** 2, t[m])
    s = tensor("s", choices=(-1, 1))[()]
    yield claim(d(log(1 + exp(-s * a)), a), sigmoid(a) - (s + 1) / 2)
    q = sigmoid(a)
    yield claim(d(-((1 - q) ** eps) * log(q), a), (1 - q) ** eps * (eps * q * log(q) + q - 1))


def norms():
    mean = let("mu", m, total(i, X[m, i]) / N)
    variance = let("v", m, total(i, (X[m, i] - mean[m]) ** 2) / N)
    for deviation in (sqrt(variance[m] + eps), sqrt(variance[m])):
        normed = let("h", (m, i), (X[m, i] - mean[m]) / deviation)
        loss = loss_of(let("y", (m, i), g[i] * normed[m, i] + y[i]))
        up = let("u", (m, i), d(loss, normed[m, i]))
        along = normed[m, i] * total(k, up[m, k] * normed[m, k]) / N
        yield claim(d(loss, X[m, i]), (up[m, i] - total(k, up[m, k]) / N) / deviation - along / deviation)
        yield claim(total(i, d(loss, X[m, i])), 0)
    length, other = sqrt(total(k, x[k] ** 2)), sqrt(total(k, y[k] ** 2))
    cosine = total(k, x[k] * y[k]) / (length * other)
    yield claim(d(cosine, x[i]), y[i] / (length * other) - cosine * x[i] / length**2)
    yield claim(total(i, (x[i] / length) ** 2), 1)
    spread = let("s", (), sqrt(total(k, (x[k] - total(j, x[j]) / N) ** 2)))[()]
    yield claim(d(spread, x[i]), (x[i] - total(j, x[j]) / N) / spread)
    yield claim(d(length, x[i]), x[i], given(length == 1))
    normed = let("h", (m, i), X[m, i] / sqrt(total(k, X[m, k] ** 2) / N + eps))
    yield claim(total((m, i), normed[m, i] ** 2), total(m, N - N * eps / (total(k, X[m, k] ** 2) / N + eps)))


def attention():
    weights = let("p", (i, j), (j <= i) * exp(A[i, j]) / total(k, (k <= i) * exp(A[i, k])))
    out = let("o", (i, m), total(j, weights[i, j] * X[m, j]))
    loss = loss_of(out)
    yield claim(d(loss, X[m, j]), total(i, (j <= i) * weights[i, j] * d(loss, out[i, m])))
    yield claim(d(loss, A[i, j]), weights[i, j] * total(m, d(loss, out[i, m]) * (X[m, j] - out[i, m])))
    yield claim(total(j, d(loss, A[i, j])), 0)
    yield claim(total((i, j), weights[i, j]), N)
    earlier = (j < i) * exp(x[j]) / total(k, (k < i) * exp(x[k]))
    yield claim(total(j, earlier), i > 0)


def limits_of_sums():
    yield claim(total(j, (j <= i) * x[j]), x[i] + total(j, (j < i) * x[j]))
    yield claim(total(j, (j <= i) * x[j]) + total(j, (j > i) * x[j]), total(j, x[j]))
    yield claim(total(j, j <= i), i + 1)
    yield claim(total(j, (j >= 1) * x[j - 1]), total(j, x[j]) - x[N - 1])
    yield claim(total(j, x[N - 1 - j] * y[j]), total(j, x[j] * y[N - 1 - j]))
    yield claim(total((i, j), (x[i] - x[j]) ** 2), 2 * N * total(i, x[i] ** 2) - 2 * total(i, x[i]) ** 2)
    yield claim(d(reduce("product", k, x[k]), x[i]), reduce("product", k, x[k]) / x[i])
    running = reduce("product", k, x[k], k <= j)
    yield claim(d(running, x[i]), (i <= j) * running / x[i])
    v = tensor("v", 2)
    s, t = indices("st", 2)
    yield claim(
        d(total(s, v[s] ** 2) * v[0], v[t]), (t == 0) * (3 * v[0] ** 2 + v[1] ** 2) + (t == 1) * 2 * v[0] * v[1]
    )


def windows():
    (t,) = indices("t", N - K + 1)
    out = let("o", t, total(r, w[r] * x[t + r]))
    loss = loss_of(out)
    yield claim(d(loss, w[r]), total(t, d(loss, out[t]) * x[t + r]))
    inside = (maximum(0, i - N + K) <= r) * (r <= minimum(K - 1, i))
    yield claim(d(loss, x[i]), total(r, inside * w[r] * d(loss, out[i - r])))
    yield claim(d(loss, x[i]), total(t, (t <= i) * (i - t < K) * w[i - t] * d(loss, out[t])))
    out = let("o", i, total(r, (i - 3 * r >= 0) * w[r] * x[i - 3 * r]))
    loss = loss_of(out)
    yield claim(d(loss, x[i]), total(r, (i + 3 * r < N) * w[r] * d(loss, out[i + 3 * r])))
    yield claim(d(loss, w[r]), total(i, (i + 3 * r < N) * x[i] * d(loss, out[i + 3 * r])))
    (t,) = indices("t", floor((N - K) / 2) + 1)
    out = let("o", t, total(r, w[r] * x[2 * t + r]))
    loss = loss_of(out)
    yield claim(d(loss, x[i]), total(t, (2 * t <= i) * (i - 2 * t < K) * w[i - 2 * t] * d(loss, out[t])))
    reaching = (-floor((K - 1 - i) / 2) <= t) * (t <= floor(i / 2))
    yield claim(d(loss, x[i]), total(t, reaching * w[i - 2 * t] * d(loss, out[t])))
    half = floor((i - r) / 2)
    reached = (i - r == 2 * half) * (half >= 0) * (2 * half <= N - K)
    yield claim(d(loss, x[i]), total(r, reached * w[r] * d(loss, out[half])))
    out = let("o", t, reduce("max", r, x[2 * t + r]))
    loss = loss_of(out)
    yield claim(d(loss, x[i]), total(t, (2 * t <= i) * (i < 2 * t + K) * (x[i] == out[t]) * d(loss, out[t])))


def edges():
    out = let("o", i, total(j, (j <= i) * eps ** (i - j) * x[j]))
    yield claim(d(loss_of(out), x[j]), total(k, (j + k < N) * eps**k * d(loss_of(out), out[j + k])))
    out = let("o", i, x[maximum(i - 1, 0)])
    loss = loss_of(out)
    yield claim(d(loss, x[i]), (i < N - 1) * d(loss, out[i + 1]) + (i == 0) * d(loss, out[0]))

    def wrapped(position):
        return position - N * floor(position / N)

    out = let("o", i, total(k, y[k] * x[wrapped(i - k)]))
    loss = loss_of(out)
    yield claim(d(loss, x[j]), total(k, y[k] * d(loss, out[wrapped(j + k)])))
    yield claim(d(loss, x[j]), total(i, y[wrapped(i - j)] * d(loss, out[i])))


def reshapes():
    (f,) = indices("f", M * N)
    flat = let("flat", f, total((m, i), (f == m * N + i) * X[m, i]))
    loss = loss_of(flat)
    yield claim(d(loss, X[m, i]), d(loss, flat[m * N + i]))
    yield claim(flat[m * N + i], X[m, i])
    yield claim(-floor(-M / N), floor((M - 1) / N) + 1)
    yield claim(floor(a / 2 - b / 3 + 1), floor(a / 2 - b / 3) + 1)
    yield claim(total(f, flat[f] ** 2), total((m, i), X[m, i] ** 2))
    signal, (t,) = tensor("s", 2 * N), indices("t", 2 * N)
    pooled = let("o", i, (signal[2 * i] + signal[2 * i + 1]) / 2)
    loss = loss_of(pooled)
    yield claim(d(loss, signal[2 * i + 1]), d(loss, pooled[i]) / 2)
    yield claim(d(loss, signal[t]), d(loss, pooled[floor(t / 2)]) / 2)
    signal, (t,) = tensor("s", K * N), indices("t", K * N)
    pooled = let("o", i, total(r, signal[K * i + r]) / K)
    loss = loss_of(pooled)
    yield claim(d(loss, signal[t]), d(loss, pooled[floor(t / K)]) / K)
    mean = let("mu", i, total(r, signal[K * i + r]) / K)
    centred = let("o", t, (signal[t] - mean[floor(t / K)]) * mean[floor(t / K)])
    loss, (s,) = loss_of(centred), indices("s", K)
    through_mean = total(s, d(loss, centred[K * i + s]) * (signal[K * i + s] - 2 * mean[i])) / K
    yield claim(d(loss, signal[K * i + r]), d(loss, centred[K * i + r]) * mean[i] + through_mean)
    grouped, (c,) = tensor("I", N * M), indices("c", N * M)
    out = let("o", t, total(m, grouped[floor(t / K) * M + m]))
    yield claim(d(loss_of(out), grouped[c]), total(r, d(loss_of(out), out[floor(c / M) * K + r])))
    yield claim(total(t, (K * i <= t) * (t < K * i + K) * signal[t]), K * pooled[i])
    group = floor(t / K)
    through_mean = total(s, d(loss, centred[K * group + s]) * (signal[K * group + s] - 2 * mean[group])) / K
    yield claim(d(loss, signal[t]), d(loss, centred[t]) * mean[group] + through_mean)
    image, taps, (u, v), (tap,) = tensor("I", M + 2, N + 2), tensor("H", 9), indices("uv", 3), indices("t", 9)
    columns = let("C", (tap, f), total((u, v, m, i), (tap == 3 * u + v) * (f == m * N + i) * image[m + u, i + v]))
    maps = let("F", (m, i), total((u, v), taps[3 * u + v] * image[m + u, i + v]))
    yield claim(total(tap, taps[tap] * columns[tap, f]), total((m, i), (f == m * N + i) * maps[m, i]))
    flat = let("flat", f, total((m, i), (f == m * N + i) * maps[m, i]))
    yield claim(d(loss_of(flat), taps[tap]), total(f, columns[tap, f] * d(loss_of(flat), flat[f])))
    (t,) = indices("t", 2 * N)
    doubled = let("o", t, x[floor(t / 2)])
    loss = loss_of(doubled)
    yield claim(d(loss, x[i]), d(loss, doubled[2 * i]) + d(loss, doubled[2 * i + 1]))
    rows = let("o", m, x[label[m]])
    loss = loss_of(rows)
    yield claim(d(loss, x[i]), total(m, (label[m] == i) * d(loss, rows[m])))


def matrices():
    yield claim(total(k, A[i, k] * inverse(A, k, j)), i == j)
    yield claim(d(log(det(A)), A[i, j]), inverse(A, j, i))
    quadratic = total((i, j), x[i] * A[i, j] * x[j])
    yield claim(d(quadratic, x[i]), 2 * total(j, A[i, j] * x[j]), given(A[j, k] == A[k, j], j, k))
    S = let("S", (i, j), total(m, X[m, i] * X[m, j]) + eps * (i == j))
    loss = log(det(S)) + total((i, j), x[i] * inverse(S, i, j) * x[j])
    solved = let("u", i, total(k, inverse(S, i, k) * x[k]))
    yield claim(d(loss, S[i, j]), inverse(S, i, j) - solved[i] * solved[j])
    yield claim(d(loss, X[m, i]), 2 * total(j, d(loss, S[i, j]) * X[m, j]))
    yield claim(d(loss, x[i]), 2 * solved[i])
    orthogonal = given(total(m, X[m, j] * X[m, k]) == (j == k), j, k)
    yield claim(total(m, total(i, X[m, i] * x[i]) ** 2), total(i, x[i] ** 2), orthogonal)
    B = tensor("B", N, N)
    product = let("C", (i, j), total(k, A[i, k] * B[k, j]))
    yield claim(det(product), det(A) * det(B))
    yield claim(inverse(product, i, j), total(k, inverse(B, i, k) * inverse(A, k, j)))
    scaled = let("C", (i, j), a * x[i] * A[i, j])
    yield claim(det(scaled), a**N * reduce("product", k, x[k]) * det(A))
    yield claim(inverse(scaled, i, j), inverse(A, i, j) / (a * x[j]))
    yield claim(d(log(det(let("C", (i, j), (i == j) * x[i]))), x[i]), 1 / x[i])
    inverted = let("C", (i, j), inverse(A, j, i))
    yield claim(inverse(inverted, i, j) * det(inverted), A[j, i] / det(A))
    B = tensor("B", 2, 2)
    yield claim(det(B), B[0, 0] * B[1, 1] - B[0, 1] * B[1, 0])


def unspecified_functions():
    yield claim(d(d(unknown("f", a, b), a), b), d(d(unknown("f", a, b), b), a))
    yield claim(unknown("f", a) * unknown("f", a, by=[0]), unknown("f", a, by=[0]) * unknown("f", a))
    u, v = let("u", (), unknown("g", a))[()], let("v", (), a * b)[()]
    z = unknown("f", u, v)
    yield claim(d(z, a), d(z, u) * d(u, a) + d(z, v) * b)
    before = let("u", m, total(i, X[m, i] * unknown("f", x[i])))
    loss = loss_of(before)
    yield claim(d(loss, x[i]), unknown("f", x[i], by=[0]) * total(m, X[m, i] * d(loss, before[m])))


def partial_derivatives():
    h = let("h", (), tanh(a))
    yield claim(d(a * h[()], a, h), h[()])
    yield claim(d(d(h[()] ** 2, a), h[()]), 2 * (1 - tanh(a) ** 2))
    yield claim(d(d(h[()], a), a), -2 * h[()] * (1 - h[()] ** 2))


KINDS = (
    *(scalar_algebra, variable_exponents, activations, trigonometry, cases, softmax_and_cross_entropy, binary_labels),
    *(norms, attention, limits_of_sums, windows, reshapes, matrices, unspecified_functions, partial_derivatives),
    *(maxima, edges),
)
TRUE_CLAIMS = {f"{kind.__name__}-{number}": found for kind in KINDS for number, found in enumerate(kind(), 1)}
