"""Which route a function takes first."""

from lightrt.compiler.definition import Launchable
from lightrt.compiler.frontend.routes.njit import NjitRoute
from lightrt.compiler.frontend.routes.raw import RawKernelRoute
from lightrt.compiler.frontend.routes.route import Route
from lightrt.compiler.frontend.routes.source import SourceRoute
from lightrt.compiler.frontend.routes.vectorized import VectorizedRoute


def route_of(subject: Launchable) -> Route:
    if subject.derivative:
        from lightrt.compiler.frontend.routes.derivative import DerivativeRoute  # imports all of autodiff

        return DerivativeRoute()
    if subject.is_vectorized:
        return VectorizedRoute()
    if subject.raw:
        return RawKernelRoute(subject.raw)
    return NjitRoute(subject.dispatcher) if subject.dispatcher else SourceRoute()
