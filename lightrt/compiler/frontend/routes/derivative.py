"""The route of a kernel that is derived from another, as `lr.grad` makes one and as a tape does."""

from lightrt.compiler.frontend.core.scope import Scope
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.derivatives import functional, taichi_fields, taping
from lightrt.compiler.frontend.model.values import NONE, Value
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.routes.route import Route
from lightrt.compiler.frontend.routes.source import return_value

_TRANSLATIONS = {
    "grad": functional.gradient,
    "value_and_grad": functional.gradient,
    "jacobian": functional.jacobian_of,
    "taped": taping.taped,
    "ti.ad.Tape": taichi_fields.taped,
    "adjoint": taichi_fields.adjoint,
    "dual": taichi_fields.dual,
}


class DerivativeRoute(Route):
    name = "lightrt"

    def translate(self, tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
        derivative = request.subject.derivative
        assert derivative
        tx.scope = Scope(tx.source_of(request.subject.function), frozenset(), lambda name: NONE)
        return_value(tx, request, _TRANSLATIONS[derivative.kind](tx, derivative, arguments))
