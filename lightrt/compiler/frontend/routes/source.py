"""The usual route: lightrt compiles the function from its source."""

import numpy as np

from lightrt.compiler.errors import CompileError, Unsupported
from lightrt.compiler.frontend.arrays.annotations import as_annotated, as_parameter
from lightrt.compiler.frontend.arrays.outputs import output_of
from lightrt.compiler.frontend.calls import inlining
from lightrt.compiler.frontend.calls.launches import result_for_batch
from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Tuple, Value
from lightrt.compiler.frontend.objects import state
from lightrt.compiler.frontend.routes.lifting import NumbaRoute
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.routes.route import Route


def return_value(tx: Translator, request: Request, value: Value) -> None:
    """A batch also gets the state that its launch has assigned."""
    assigned = state.assigned_so_far(tx) if request.in_batch else {}

    def leave(case: Value) -> Value:
        result, *values = items_of(tx, case) or ()
        tx.return_(result_for_batch(tx, output_of(tx, result), dict(zip(assigned, values, strict=True))))

    in_each_case(tx, Tuple((value, *assigned.values())), leave)


class SourceRoute(Route):
    name = "lightrt"

    def translate(self, tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
        function, definition = request.subject.function, request.subject.definition

        def on_return(value: Value) -> None:
            return_value(tx, request, as_annotated(tx, value, definition.annotations.get("return")))

        if request.in_batch:  # which has converted the plain numbers, and leaves the rest to be done as in any call
            arguments = {
                name: value if isinstance(wanted, np.dtype | type) else as_parameter(tx, name, value, wanted)
                for name, value in arguments.items()
                for wanted in [definition.annotations.get(name)]
            }
        source = tx.source_of(function)
        tx.scope = inlining.open_scope(tx, source, inlining.surroundings(tx, function, None, definition))
        tx.scope.definition, tx.scope.on_return = definition, on_return
        tx.scope.bindings = {name: snapshot(tx, value, name) for name, value in arguments.items()}
        inlining.bind_cells(tx)
        inlining.run_body(tx, source.node)

    def fall_back(self, error: CompileError, request: Request) -> Route | BaseException:
        if not isinstance(error, Unsupported):
            return error
        if request.derivative_order:
            error.add_note("Such a function is given to numba, whose code cannot be differentiated")
            return error
        if request.is_strict:
            error.add_note("Such a function is given to numba, which strict=True refuses")
            return error
        if any(map(request.is_on_gpu, request.arguments.values())):
            error.add_note("With numpy arrays such a function is given to numba, which cannot compile for a GPU")
            return error
        return NumbaRoute(error)
