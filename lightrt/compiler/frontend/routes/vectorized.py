"""The route of a function that `lr.vectorize` has made."""

from lightrt.compiler.frontend.arrays.outputs import output_of
from lightrt.compiler.frontend.calls.vectorized import call_vectorized
from lightrt.compiler.frontend.core.scope import Scope
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import NONE, Value
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.routes.route import Route


class VectorizedRoute(Route):
    name = "lightrt"

    def translate(self, tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
        function = request.subject.function
        tx.scope = Scope(tx.source_of(function), frozenset(), lambda name: NONE)
        tx.return_(output_of(tx, call_vectorized(tx, request.subject, arguments)))
