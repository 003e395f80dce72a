"""A random layer and a claim about it, printed as a page that the whole product can read back."""

from dataclasses import replace

from derive.ir.build import ref
from derive.ir.latex import latex
from derive.ir.nodes import Derivative, Ref, Unknown
from derive.ir.walk import graph, rewrite, unfold
from derive.show.equations import Equation, Habits, definition_of, names_behind, written
from tests.soundness.claims import loss_of

COUNTING_FROM_ZERO = r"$\omega = \sum_{n=0}^{1} n$"  # the limits of its sums show where a page starts to count


def in_page_terms(claim, layer):
    """The claim without the tensors that differentiation made, and with ∂L/∂output for the slopes of the loss."""
    (output,) = layer.outputs
    loss = loss_of(layer)
    named = graph([loss])

    def rule(node):
        if isinstance(node, Ref) and node.tensor not in named:
            return rewrite(unfold(node), rule)
        if isinstance(node, Unknown) and node.name == loss.name:
            slope = ref(loss)
            for _, entry in node.by:
                slope = Derivative(slope, ref(output, *entry))
            return slope
        return node

    return replace(claim, right=rewrite(claim.right, rule))


def page(layer, claim):
    tensors = graph(layer.outputs)
    habits = Habits(latex=True, matrices=False, taken=names_behind(tensors) | {"f", "L"})
    given = [*map(_declaration, tensors), *(_equation(c.fact.children, habits, c.fact.op) for c in claim.conditions)]
    definitions = [" = ".join(written(definition_of(tensor), habits)) for tensor in tensors if tensor.definition]
    return "\n\n".join(
        [
            f"<!-- derive: output {layer.outputs[0].name} -->",
            ", ".join(f"${item}$" for item in given),
            COUNTING_FROM_ZERO,
            *(f"$$ {definition} $$" for definition in definitions),
            "<!-- derive: check -->",
            f"$$ {_equation((claim.left, claim.right), habits)} $$\n",
        ]
    )


def _equation(sides, habits, op="=="):
    return {"==": " = ", "<=": r" \le "}[op].join(written(Equation(sides), habits))


def _declaration(tensor):
    domain, shape = tensor.domain, r" \times ".join(f"({latex(e)})" if e.children else latex(e) for e in tensor.shape)
    if domain.integer:
        return rf"{tensor.name} \in \{{0, \dots, {latex(domain.high)}\}}^{{{shape}}}"
    if domain.low:
        return f"{tensor.name} > 0"
    return rf"{tensor.name} \in \mathbb{{R}}" + (f"^{{{shape}}}" if shape else "")
