import pytest

from derive.latex.macros import Macros
from derive.latex.parser import parse
from derive.latex.printer import to_latex


def expanded(text, macros):
    return " ; ".join(map(to_latex, parse(text, macros)))


@pytest.mark.parametrize(
    ("definition", "use", "expected"),
    [
        (
            r"\newcommand{\pd}[2]{\frac{\partial #1}{\partial #2}}",
            r"\pd{L}x",
            r"\frac{\partial L}{\partial x}",
        ),
        (r"\newcommand*\p[2][2]{#2^{#1}}", r"\p{x} + \p[3]{y}", "x^2 + y^3"),
        (r"\NewDocumentCommand{\p}{O{2} m}{#2^{#1}}", r"\p{x} + \p[3]{y}", "x^2 + y^3"),
        (r"\def\swap#1#2{#2 #1}", r"\swap ab", "b a"),
        (r"\renewcommand{\R}{r}", r"\R", "r"),
        (r"\newcommand{\x}{a} \providecommand{\x}{b}", r"\x", "a"),
        (r"\providecommand{\E}{e}", r"\E", "e"),
        (r"\let\old\hat \renewcommand{\hat}[1]{\old{\mathbf{#1}}}", r"\hat y", r"\hat{\mathbf{y}}"),
        (r"\DeclareMathOperator*{\prox}{prox}", r"\prox x", r"\mathrm{prox} x"),
        (r"\DeclarePairedDelimiter{\floor}{\lfloor}{\rfloor}", r"\floor*{x}", r"\lfloor x \rfloor"),
        (r"\def\be{\begin{align}} \def\ee{\end{align}}", r"\be a &= b \ee", "a = b"),
    ],
)
def test_definitions_hold_in_later_spans(definition, use, expected):
    macros = Macros()
    assert parse(definition, macros) == ()
    assert expanded(use, macros) == expected


def test_a_preamble_gives_its_definitions_and_nothing_else():
    macros = Macros()
    macros.learn("\\usepackage{x} } \\def\\odd#1.{y} % \\def\\x{b}\n \\newcommand{\\x}{a}")
    assert expanded(r"\x", macros) == "a"


def test_an_endless_macro_costs_only_its_own_formulas():
    macros = Macros()
    macros.learn(r"\def\a{\R \a}")
    reasons = {parse(r"y = \a", macros)[0].sides[1].reason for _ in range(100)}
    assert reasons == {r"`\a` expands to more than 50,000 tokens"}
    assert expanded(r"\R", macros) == r"\mathbb{R}"


def test_a_copy_learns_alone():
    macros = Macros()
    macros.learn(r"\def\x{a}")
    copy = macros.copy()
    copy.learn(r"\def\y{b}")
    assert (expanded(r"\x \y", copy), expanded(r"\x \y", macros)) == ("a b", r"a \y")


def test_what_a_macro_produces_stands_where_it_is_used():
    text = r"\def\sq#1{#1^2} \def\both#1{\sq{#1} + 1} a = \both{x}"
    side = parse(text, Macros())[0].sides[1]
    assert {text[node.start : node.end] for node in (side, *side.terms)} == {r"\both{x}"}
