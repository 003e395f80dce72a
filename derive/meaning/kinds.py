"""What kind of formula this is, as far as its syntax and the document's habits tell."""

from __future__ import annotations

from dataclasses import replace

from derive.latex.syntax import (
    BigOperator,
    Bracket,
    Derivative,
    Listing,
    Matrix,
    Node,
    Scripted,
    Statement,
    Symbol,
    children,
    descendants,
)
from derive.meaning.comparisons import COMPARISONS
from derive.meaning.declarations import Head, head_in
from derive.meaning.names import Key, Mention, Name
from derive.meaning.roles import Roles
from derive.meaning.survey import stem_of
from derive.meaning.trees import (
    DIFFERENTIAL,
    Enumeration,
    base_symbol,
    factors_of,
    integer_of,
    is_transpose,
    items_of,
    letter_of,
    letters_in,
    product,
    unwrapped,
)

EQUALITIES = ("=", ":=")
_CONSTANTS = ("0", "1", "I")


def is_about_indices(roles: Roles, statement: Statement) -> bool:
    """As `i = 1, …, n`, `i = k` and `j = y_i` are."""
    first, second = statement.sides[:2]
    letter, habits = letter_of(first), roles.habits
    if isinstance(first, Listing) or isinstance(second, Listing) or letter is None:
        return isinstance(first, Listing) or isinstance(second, Listing)
    if not (letter in habits.summed or habits.is_step_letter(letter) or letter.rstrip("'") in ("i", "j", "k")):
        return False
    if integer_of(second) is not None:
        return Name(Symbol(letter)) not in roles.sizes
    if roles.mention(second) is not None:
        return True
    is_arithmetic = not any(isinstance(part, Bracket | BigOperator | Scripted) for part in descendants(second))
    counts = (habits.is_index_letter(x) or habits.is_step_letter(x) or x.isupper() for x in letters_in(second))
    return is_arithmetic and all(counts)


def is_qualifier(roles: Roles, statement: Statement) -> bool:
    """Whether it can say where the formula beside it holds."""
    if not statement.relations:
        return statement.sides == (Symbol("otherwise"),)
    if statement.relations[0] in EQUALITIES:
        return is_about_indices(roles, statement)
    return set(statement.relations) <= {*COMPARISONS, "in", "notin"}


def confines(roles: Roles, head: Head, qualifier: Statement) -> bool:
    """Whether a definition with it is for some entries or values only: `j ≤ i` and `x < 0`, but not `i = 1, …, n`."""
    if "in" in qualifier.relations or len(qualifier.sides) > 2 or any(isinstance(s, Listing) for s in qualifier.sides):
        return False
    letters = {letter for item in head.mention.indices for letter in letters_in(item)}
    subject = roles.mention(qualifier.sides[0])
    is_case = head.parameters is None and subject is not None and subject.name in roles.compared_both_ways
    return not qualifier.relations or is_case or any(letters & set(letters_in(side)) for side in qualifier.sides)


def is_index_or_constant(roles: Roles, mention: Mention) -> bool:
    name = mention.name
    is_letter = not mention.indices and not name.sub and roles.habits.is_index_letter(name.stem)
    return is_letter or name.symbol.name in _CONSTANTS


def can_be_defined(roles: Roles, head: Head) -> bool:
    """`f(x)` and `\\sigma^2` can; `f(0)`, `x^3` and `e^x` cannot."""
    mention = head.mention.absorbed
    symbol = mention.name.symbol
    if not mention.is_bare or symbol.name in ("0", "1") or (symbol.name == "e" and head.mention.power):
        return False
    parameters = [parameter for parameter in head.parameters or () if not isinstance(parameter, Enumeration)]
    return all((name := roles.mention(parameter)) and name.absorbed.is_bare for parameter in parameters)


def is_update(roles: Roles, head: Head, body: Node) -> bool:
    """Whether the name stands on both sides, as in w = w − η∇L."""
    if head.parameters is not None:
        return any(head_in(roles, node) == head for node in descendants(body))
    own = head.mention
    uses = (other for other in roles.mentions_in(body) if own.key in (other.key, other.absorbed.key))
    return any(len(other.indices) == len(own.indices) or not own.indices for other in uses)


def lists_entries(roles: Roles, mention: Mention, body: Node) -> bool:
    """`x = (x_1, …, x_n)` only names the entries."""
    body = body.base if isinstance(body, Scripted) else body
    body = body.body if isinstance(body, Bracket) and body.body is not None else body
    first = body.item if isinstance(body, Enumeration) else body.rows[0][0] if isinstance(body, Matrix) else None
    first = first.base if isinstance(first, Scripted) and first.sub is None else first
    entry = roles.mention(first) if first is not None else None
    if entry is None or not entry.indices:
        return False
    return entry.name.symbol.name.lower() == mention.name.symbol.name.lower()


def is_transpose_of(one: Node, other: Node) -> bool:
    if not isinstance(one, Scripted) or one.sup is None or not is_transpose(one.sup):
        return False
    return (unwrapped(one.base) if one.sub is None else Scripted(one.base, one.sub)) == other


def states_symmetry(roles: Roles, left: Node, right: Node) -> bool:
    """As `A = A^\\top` and `p_{ij} = p_{ji}` do."""
    one, other = roles.mention(left), roles.mention(right)
    is_swapped = one and len(one.indices) == 2 and other == replace(one, indices=one.indices[::-1])
    return bool(is_swapped) or is_transpose_of(right, left)


def head_under_logarithm(roles: Roles, left: Node) -> Head | None:
    """A likelihood is often given by its logarithm: `\\log L(\\theta) = …`."""
    function, *rest = factors_of(left)
    head = head_in(roles, product(rest)) if rest and function in (Symbol("log"), Symbol("ln")) else None
    is_likelihood = head and (head.parameters or roles.is_usual_loss(head.mention.name))
    return head if head and is_likelihood and head.mention.is_bare and can_be_defined(roles, head) else None


def is_unit(node: Node) -> bool:
    """1, a vector of ones, or the identity."""
    stem = stem_of(node)
    return integer_of(node) == 1 or (stem is not None and stem.name in ("1", "I"))


def differentiates_without_operator(roles: Roles, left: Node, right: Node) -> bool:
    """Whether an equation has differentials, or a prime on a whole expression."""
    first, *rest = factors_of(left)
    has_prime = any(isinstance(part, Scripted) and part.primes and not base_symbol(part) for part in descendants(left))
    has_differential = any(mention.name.prefix == DIFFERENTIAL for mention in roles.mentions_in(right))
    return has_prime or has_differential or (bool(rest) and first == Symbol("d"))


def introduces_gradient(roles: Roles, key: Key, body: Node) -> bool:
    """Whether it is `dW = ∂L/∂W`."""
    derivative, *operand = factors_of(unwrapped(body))
    if not isinstance(derivative, Derivative) or len(operand) != (derivative.of is None):
        return False
    variables = (roles.mention(node) for node in derivative.by)
    return any(variable and variable.name.symbol.name == key.name.symbol.name for variable in variables)


def abbreviation(long: Node, short: Node) -> tuple[Node, Node] | None:
    """The one name in which a formula differs from the one before it, and the part that the name stands for."""
    if long == short:
        return None
    if isinstance(short, Symbol) or (isinstance(short, Scripted) and short.sup is None and not stem_of(long)):
        return short, long
    if type(long) is not type(short) or len(children(long)) != len(children(short)):
        return None
    pairs = [(one, other) for one, other in zip(children(long), children(short), strict=True) if one != other]
    return abbreviation(*pairs[0]) if len(pairs) == 1 else None


def subject_of(statement: Statement) -> frozenset[Node]:
    """`i = k` and `i ≠ k` have the same."""
    return frozenset(item for side in statement.sides for item in items_of(side))
