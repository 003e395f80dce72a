"""What each command and character is. A new spelling of something known is one more entry in a table here."""

from __future__ import annotations

from derive.latex.syntax import BracketKind, Font


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _commands(text: str) -> frozenset[str]:
    return frozenset("\\" + name for name in text.split())


def _by_spelling(spellings: dict[str, str]) -> dict[str, str]:
    return {spelling: meaning for meaning, text in spellings.items() for spelling in text.split()}


_GREEK_NAMES = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi
    chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK_NAMES.split(), strict=True))

UNICODE = _by_spelling(
    {
        r"\partial": "∂",
        r"\nabla": "∇ ▽",
        r"\Delta": "∆",
        r"\sum": "∑",
        r"\prod": "∏",
        r"\int": "∫",
        r"\infty": "∞",
        r"\ell": "ℓ",
        r"\top": "⊤ ⊺",
        r"\times": "× ✕",
        r"\cdot": "· ⋅ ∙ • ・",
        r"\div": "÷",
        r"\odot": "⊙",
        r"\circ": "∘ ○ ◦",
        r"\otimes": "⊗",
        r"\oslash": "⊘",
        r"\neq": "≠",
        r"\le": "≤ ≦ ⩽",
        r"\ge": "≥ ≧ ⩾",
        r"\approx": "≈ ≃ ≒",
        r"\equiv": "≡ ≔ ≜",
        r"\in": "∈",
        r"\notin": "∉",
        r"\sim": "∼",
        r"\propto": "∝",
        r"\to": "→ ↦",
        r"\gets": "←",
        r"\implies": "⇒ ⟹ ⇔ ⟺ ∴",
        r"\because": "∵",
        r"\forall": "∀",
        r"\dots": "… ⋯ ⋮ ⋱",
        r"\langle": "⟨ 〈",
        r"\rangle": "⟩ 〉",
        r"\lfloor": "⌊",
        r"\rfloor": "⌋",
        r"\lceil": "⌈",
        r"\rceil": "⌉",
        r"\|": "‖ ∥",
        r"\mid": "∣",
        r"\frac12": "½",
        "-": "− – ‐",
        "*": "∗",
        "'": "′ ’",
        "''": "″",
        ",": "、",
        ".": "。",
    }
)

DIFFERENTIATORS = _by_spelling({r"\partial": r"\partial", r"\nabla": r"\nabla \triangledown \bigtriangledown"})
LETTERS = (
    {command: command for command in _commands(_GREEK_NAMES + " ell top infty dagger perp emptyset hbar vartheta")}
    | {rf"\var{name}": rf"\{name}" for name in _names("epsilon phi rho sigma kappa Gamma Delta Theta Sigma Phi Omega")}
    | {r"\intercal": r"\top", r"\triangle": r"\Delta", r"\varnothing": r"\emptyset", r"\imath": "i", r"\jmath": "j"}
)
FUNCTION_COMMANDS = _commands(
    """exp log ln lg sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan det dim max min sup inf arg Pr
    ker deg gcd"""
)

OPERATORS = _by_spelling(
    {
        "cdot": r"\cdot \cdotp \bullet \centerdot \sdot",
        "times": r"\times",
        "*": r"* \ast \star",
        "@": "@",
        "odot": r"\odot",
        "circ": r"\circ",
        "otimes": r"\otimes",
        "/": r"/ \div \slash",
        "oslash": r"\oslash",
        "mod": r"\mod \bmod",
    }
)
RELATIONS = _by_spelling(
    {
        "=": "=",
        ":=": r"\coloneqq \coloneq \Coloneqq \eqqcolon \equiv \triangleq \doteq \defeq \eqdef",
        "!=": r"\neq \ne",
        "<": r"< \lt",
        "<=": r"\le \leq \leqslant \leqq",
        ">": r"> \gt",
        ">=": r"\ge \geq \geqslant \geqq",
        "in": r"\in \isin",
        "notin": r"\notin",
        "approx": r"\approx \simeq \propto \cong \approxeq \fallingdotseq \thickapprox",
        "sim": r"\sim",
        "gets": r"\gets \leftarrow \longleftarrow \larr",
        "to": r"\to \rightarrow \longrightarrow \mapsto \longmapsto \rarr",
        "succ": r"\succ",
        "succeq": r"\succeq",
        "other": r"\ll \gg \subset \subseteq \supset \supseteq \prec \preceq \ni \lesssim \gtrsim \leftrightarrow",
    }
)
BIG_OPERATORS = {r"\sum": "sum", r"\prod": "prod", r"\int": "int", r"\lim": "lim"}

OPENING: dict[str, BracketKind] = {
    "(": "(",
    "[": "[",
    r"\lparen": "(",
    r"\lbrack": "[",
    r"\llbracket": "[",
    r"\{": "{",
    r"\lbrace": "{",
    r"\langle": "<",
    r"\lfloor": "floor",
    r"\lceil": "ceil",
}
CLOSING: dict[str, BracketKind] = {
    ")": "(",
    "]": "[",
    r"\rparen": "(",
    r"\rbrack": "[",
    r"\rrbracket": "[",
    r"\}": "{",
    r"\rbrace": "{",
    r"\rangle": "<",
    r"\rfloor": "floor",
    r"\rceil": "ceil",
}
BARS = _by_spelling({"|": r"| \vert \lvert \rvert \mid", "||": r"\| \Vert \lVert \rVert \parallel"})
SIZES = _commands("left right middle mleft mright") | {
    rf"\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r", "m")
}

DOTS = _commands("dots ldots cdots vdots ddots dotsb dotsc dotsm dotsi dotso")
IMPLICATIONS = _commands(
    "implies iff Rightarrow Longrightarrow Leftrightarrow Longleftrightarrow Leftarrow impliedby therefore"
)
# Signs that stand for a word of prose.
PROSE_SIGNS = {
    r"\forall": "for",
    r"\exists": "for some",
    r"\because": "because",
    r"\land": "and",
    r"\#": "note",
    r"\wedge": "and",
}

# The widths of spaces, in ordinary spaces. The thinner ones are ignored.
WIDE = 4
SPACES = {"~": 1, r"\ ": 1, "\\\n": 1, "\\\t": 1, r"\;": 1, r"\space": 1, r"\enspace": 2} | dict.fromkeys(
    _commands("quad qquad hfill"), WIDE
)
IGNORED = {"$", "\\", r"\,", r"\:", r"\!", r"\>", r"\/", r"\(", r"\)", r"\[", r"\]"} | _commands(
    """displaystyle textstyle scriptstyle scriptscriptstyle limits nolimits nonumber notag hline hdashline thinspace
    medspace thickspace negthinspace xspace relax strut mathstrut allowbreak displaybreak nobreak protect tiny small
    scriptsize footnotesize normalsize large Large LARGE huge Huge qed qedhere square blacksquare Box checkmark
    centering noindent boldmath unboldmath"""
)
IGNORED_WITH_ARGUMENT = _commands(
    "tag label color vspace phantom vphantom hphantom require eqref ref cite footnote cline"
)
# Commands that only decorate their last argument, with the number of arguments before it.
DECORATIONS = dict.fromkeys(
    _commands(
        """boxed Aboxed bbox cancel bcancel xcancel ensuremath mathop mathrel mathbin mathord mathopen mathclose smash
        mathclap mathllap mathrlap lefteqn shoveleft shoveright displaylines underline"""
    ),
    0,
) | dict.fromkeys(_commands("textcolor colorbox cancelto class style href htmlClass"), 1)
# Known commands that must not pass for the name of a value.
UNSUPPORTED = _commands(
    """pm mp oplus ominus cup cap setminus backslash lor vee neg lnot binom dbinom tbinom choose atop pmod iint oint
    bigcup bigcap bigoplus bigotimes bigodot circledast diamond uparrow downarrow end"""
)
BRACES = _commands("underbrace overbrace underbracket overbracket")
FRACTIONS = _commands("frac dfrac tfrac cfrac nicefrac sfrac")

# A font, and whether its letters run together into words.
STYLES: dict[str, tuple[Font, bool]] = {
    **dict.fromkeys(_commands("mathbf boldsymbol bm pmb bold mathbfit symbf vb vec overrightarrow"), ("bold", False)),
    **dict.fromkeys(_commands("mathcal mathscr"), ("cal", False)),
    **dict.fromkeys(_commands("mathbb mathbbm mathds Bbb"), ("bb", False)),
    **dict.fromkeys(_commands("mathrm mathit mathtt operatorname"), ("", True)),
    r"\mathsf": ("sf", True),
    r"\mathfrak": ("frak", False),
    r"\mathnormal": ("", False),
}
STYLE_SWITCHES = {r"\bf": r"\mathbf", r"\rm": r"\mathrm", r"\cal": r"\mathcal", r"\sf": r"\mathsf"} | dict.fromkeys(
    _commands("it tt"), r"\mathit"
)
TEXTS: dict[str, Font] = {
    **dict.fromkeys(_commands("text textrm textit texttt textsc textup textnormal emph mbox hbox fbox"), ""),
    r"\textbf": "bold",
    r"\textsf": "sf",
}
ACCENTS = _by_spelling(
    {
        "hat": r"\hat \widehat",
        "bar": r"\bar \overline \widebar",
        "tilde": r"\tilde \widetilde",
        "dot": r"\dot",
        "ddot": r"\ddot",
        "check": r"\check \widecheck",
    }
)

# Environments, without a star. Any other holds rows of statements.
MATRICES = _names("matrix pmatrix bmatrix Bmatrix vmatrix Vmatrix smallmatrix psmallmatrix bsmallmatrix array subarray")
CASES = _names("cases dcases rcases")
ENVIRONMENTS_WITH_ARGUMENT = _names("array subarray alignat alignedat tabular")

# Bare letters that spell one of these are a word. Those of the first set also stand out of a run: `y log(p)`, `sinx`.
EMBEDDED_FUNCTIONS = _names("softmax softplus sigmoid relu tanh sinh cosh sqrt diag log exp sin cos tan max min ln")
FUNCTION_WORDS = EMBEDDED_FUNCTIONS | _names(
    """logsoftmax logsumexp lse gelu silu elu selu swish leakyrelu erf sech arctan arcsin arccos sign sgn abs det tr
    trace vec argmax argmin sum norm clip var cov std mean logit layernorm batchnorm rmsnorm concat"""
)
WORDS = FUNCTION_WORDS | _names(
    """loss cost net out prev next grad error err input output hidden target total logits bias weight weights pred
    label true new old mse const batch eps rstd score scores"""
)

# Prose that ends in one of these words leads to a statement. After other prose, mathematics is part of the comment.
LINKING_WORDS = _names("and where with for all any each every if when whenever let then so thus hence given s.t. i.e.")
OTHERWISE = _names("otherwise else")
CONDITIONALS = _names("if when whenever unless")
BARE_PROSE = OTHERWISE | _names("if for where when and")  # prose even without `\text`

# What common packages and MathJax configurations define.
DEFAULT_MACROS = r"""
\def\R{\mathbb{R}} \def\RR{\mathbb{R}} \def\Reals{\mathbb{R}} \def\reals{\mathbb{R}} \def\N{\mathbb{N}}
\def\Z{\mathbb{Z}} \def\E{\mathbb{E}} \def\T{\top} \def\transpose{\top} \def\eps{\epsilon} \def\grad{\nabla}
\def\dd{\mathrm{d}} \def\diff{\mathrm{d}} \def\d{\mathrm{d}} \def\colon{:} \def\vcentcolon{:} \def\qty{}
\DeclarePairedDelimiter\norm{\lVert}{\rVert} \DeclarePairedDelimiter\abs{\lvert}{\rvert}
\DeclareMathOperator\tr{tr} \DeclareMathOperator\Tr{Tr} \DeclareMathOperator\trace{trace}
\DeclareMathOperator\diag{diag} \DeclareMathOperator\sign{sign} \DeclareMathOperator\sgn{sgn}
\DeclareMathOperator\softmax{softmax} \DeclareMathOperator\sigmoid{sigmoid} \DeclareMathOperator\softplus{softplus}
\DeclareMathOperator\relu{relu} \DeclareMathOperator\ReLU{ReLU} \DeclareMathOperator\erf{erf}
\DeclareMathOperator\sech{sech} \DeclareMathOperator\Var{Var} \DeclareMathOperator\Cov{Cov}
\DeclareMathOperator\argmax{argmax} \DeclareMathOperator\argmin{argmin}
"""
