"""A function's signature and annotations. From Python 3.14 those are lazy, and may name what does not exist."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, ForwardRef, get_annotations

    def signature(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
        return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF)

    def annotations(function: Callable[..., Any]) -> dict[str, Any]:
        """Without those that only a type checker can resolve."""
        written = get_annotations(function, format=Format.FORWARDREF)
        return {name: each for name, each in written.items() if not isinstance(each, ForwardRef)}

else:

    def signature(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
        return inspect.signature(function, follow_wrapped=follow_wrapped)

    def annotations(function: Callable[..., Any]) -> dict[str, Any]:
        return function.__annotations__


def without_alias(written: Any) -> Any:
    """What a `type` statement stands for."""
    while type(written).__name__ == "TypeAliasType":
        written = written.__value__
    return written
