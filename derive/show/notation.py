"""Printers for index and matrix notation together, as text and as LaTeX."""

from __future__ import annotations

from derive.ir.latex import LatexPrinter
from derive.ir.nodes import Expr
from derive.ir.printing import Binding, Printed, Printer
from derive.ir.text import TextPrinter
from derive.show.matrices import Identity, Ones, Operation, Scaled


class MatrixText(TextPrinter):
    def primary(self, node: Expr) -> Printed:
        match node:
            case Ones():
                return Printed("𝟏")
            case Identity():
                return Printed("I")
            case Operation("transpose" | "inverse", (matrix,)):
                return Printed(
                    self.show(matrix, Binding.ATOM) + ("ᵀ" if node.name == "transpose" else "⁻¹"), Binding.POWER
                )
            case Operation() | Scaled():
                return _product_or_call(self, node, "⊙")
        return super().primary(node)


class MatrixLatex(LatexPrinter):
    def primary(self, node: Expr) -> Printed:
        match node:
            case Ones():
                return Printed(r"\mathbf{1}" + self.subscripts((node.size,)))
            case Identity():
                return Printed("I" + self.subscripts((node.size,)) if "I" not in self.taken else r"\mathbb{I}")
            case Operation("transpose" | "inverse", (matrix,)):
                script = r"^\top" if node.name == "transpose" else "^{-1}"
                return Printed(self.show(matrix, Binding.ATOM) + script, Binding.POWER)
            case Operation() | Scaled():
                return _product_or_call(self, node, r"\odot")
        return super().primary(node)


def _product_or_call(printer: Printer, node: Operation | Scaled, entrywise: str) -> Printed:
    """A product of one kind is always bracketed inside a product of the other."""
    if isinstance(node, Scaled):
        factors = [printer.show(node.scalar, Binding.PRODUCT), printer.show(node.matrix, Binding.OPEN)]
        return Printed(printer.product(factors), Binding.OPEN)
    if node.name not in ("matmul", "hadamard"):
        return printer.function(node.name, node.operands)
    factors = [printer.show(operand, Binding.PRODUCT) for operand in node.operands]
    return Printed(printer.product(factors) if node.name == "matmul" else f" {entrywise} ".join(factors), Binding.OPEN)
