"""The packages that only some of Taichi's modules need."""

import importlib
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        advice = f'run pip install ".[{extra}]" in lightrt\'s source folder'
        raise ModuleNotFoundError(
            f"this needs {error.name}, which is not installed: {advice}", name=error.name
        ) from None
