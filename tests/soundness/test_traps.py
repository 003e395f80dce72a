"""Claims that fool numeric checks and simplifiers, as pages. A false one stands beside a true one that is like it."""

import pytest

from derive.documents.read import read_text
from derive.verify.check import check_document

REAL, POSITIVE = r"$x \in \mathbb{R}$, $y \in \mathbb{R}$", "$x > 0$, $y > 0$"
VECTORS = r"$x \in \mathbb{R}^N$, $y \in \mathbb{R}^N$"
MATRIX = r"$A \in \mathbb{R}^{M \times N}$"
SQUARE = r"$A \in \mathbb{R}^{N \times N}$"
ROOT, LOGARITHM = r"\sqrt{x^2} = x", r"\log(xy) = \log x + \log y"
MEAN = r"\frac{\partial}{\partial A_{ij}} \frac{1}{M} \sum_{k,l} A_{kl}^2 = \frac{2}{N} A_{ij}"
SUFFIX_SUM = r"\frac{\partial}{\partial x_j} \sum_{i=1}^N y_i \sum_{k=1}^i x_k = "
RAMP = r"\frac{\partial}{\partial q} \max(0, q) = "
SOFT_MAXIMUM = VECTORS + r", $A \in \mathbb{R}^{M \times K}$, $q = \log \sum_{i,m,k} e^{x_i + A_{mk}^2}$"
WINDOWS = r"$x \in \mathbb{R}^K$, $K \ge 2$, $s = \sum_{k=0}^{\lfloor K/2 \rfloor - 1} x_{2k}^2$"

TRUE = {
    "the last entry, with N > 1 unsaid": (
        VECTORS,
        r"\frac{\partial}{\partial x_N} \sum_{i=1}^{N-1} (x_{i+1} - x_i)^2 = 2 (x_N - x_{N-1})",
    ),
    "the first term, with N > 1 unsaid": (VECTORS, r"\frac{\partial}{\partial x_1} \sum_{i=1}^{N-1} x_i^2 = 2 x_1"),
    "the first window": (WINDOWS, r"\frac{\partial s}{\partial x_0} = 2 x_0"),
    "root of a positive square": (POSITIVE, ROOT),
    "root of a square": (REAL, r"\sqrt{x^2} = |x|"),
    "logarithm of a positive product": (POSITIVE, LOGARITHM),
    "square shapes": (SQUARE, MEAN.replace("{M}", "{N}")),
    "limits": (VECTORS, SUFFIX_SUM + r"\sum_{i=j}^N y_i"),
    "within 10": (r"$x \in [-10, 10]$", r"\max(-10, \min(x, 10)) = x"),
    "the kink of a computed value": (SOFT_MAXIMUM, RAMP + "[q > 0]"),
    "consistent conditions": ("$x > 0$, $x < 1$", r"\frac{d}{dx} |x - 1| = -1"),
    "a large constant cancels": (REAL, r"(x + 10^{20})^2 - 10^{40} = x^2 + 2 \cdot 10^{20} x"),
    "a saturated sigmoid cancels": (
        REAL,
        r"e^{80x} \left( 1 - \frac{1}{1 + e^{-80x}} \right) = \frac{1}{1 + e^{-80x}}",
    ),
    "hyperbolic functions cancel": (REAL, r"\cosh(30 + x)^2 - \sinh(30 + x)^2 = 1"),
    "roots cancel": (POSITIVE, r"\sqrt{10^{18} + x} - 10^9 = \frac{x}{\sqrt{10^{18} + x} + 10^9}"),
    "deviations cancel": (VECTORS, r"\sum_i \left( x_i - \frac{1}{N} \sum_j x_j \right) = 0"),
}

FALSE = {
    "root of a square": (REAL, ROOT),
    "only for square shapes": (MATRIX, MEAN),
    "only at size one": (VECTORS, r"\sum_i x_i y_i = \left( \sum_i x_i \right) \left( \sum_j y_j \right)"),
    "only with several windows": (WINDOWS, r"\frac{\partial s}{\partial x_0} = 2 x_0 [\lfloor K/2 \rfloor > 1]"),
    "only while the index is small": (VECTORS, r"\frac{\partial}{\partial x_j} \sum_{i=1}^N \min(i, 8) x_i = j"),
    "one part in a billion": (REAL, r"\frac{d}{dx} e^x = \left( 1 + 10^{-9} \right) e^x"),
    "only beyond 10": (REAL, r"\max(-10, \min(x, 10)) = x"),
    "a slope only beyond 10": (REAL, r"\frac{d}{dx} \left( x^2 + \max(0, |x| - 10) \right) = 2x"),
    "only on a band of a computed value": (SOFT_MAXIMUM, RAMP + "[q > 1]"),
    "a lower limit off by one": (VECTORS, SUFFIX_SUM + r"\sum_{i=j+1}^N y_i"),
    "an upper limit off by one": (VECTORS, SUFFIX_SUM + r"\sum_{i=j}^{N-1} y_i"),
}

UNSETTLED = {
    "logarithm of a product on all reals": (REAL, LOGARITHM),
    "contradictory bounds": ("$x > 1$, $x < 0$", r"\frac{d}{dx} x^2 = 3x"),
    "a sum against the signs": (
        VECTORS + r", $\sum_i y_i = 1$, $y_i < 0$",
        r"x_j \sum_i y_i = 5 x_j",
    ),
    "contradictory sizes": (MATRIX + ", $M < N$, $N < M$", MEAN),
}


def verdict(setting, formula):
    (result,) = check_document(read_text(f"Let {setting}.\n\n<!-- derive: check -->\n$$ {formula} $$\n"))
    return result.verdict


@pytest.mark.parametrize("name", TRUE)
def test_true_claims_are_confirmed(name):
    assert verdict(*TRUE[name]) in ("proved", "tested")


@pytest.mark.parametrize("name", FALSE)
def test_false_claims_are_wrong(name):
    assert verdict(*FALSE[name]) == "wrong"


@pytest.mark.parametrize("name", UNSETTLED)
def test_claims_with_no_sound_verdict_are_unchecked(name):
    assert verdict(*UNSETTLED[name]) == "unchecked"
