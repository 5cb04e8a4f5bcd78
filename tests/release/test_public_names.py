"""Every name that has been released stays."""

import json
import pkgutil

import pytest

from .samples import FIXTURES

RELEASED = json.loads((FIXTURES / "names.json").read_text())


@pytest.mark.parametrize("path", RELEASED)
def test_released_names_are_still_exported(path):
    module = pkgutil.resolve_name(path)
    assert [name for name in RELEASED[path] if name not in module.__all__] == []
    assert [name for name in RELEASED[path] if not hasattr(module, name)] == []


@pytest.mark.parametrize("path", ["lightrt", "lightrt.taichi", "lightrt.taichi.math", "lightrt.taichi.types"])
def test_released_names_can_be_imported(path):
    """`lightrt.math` and `lightrt.types` were released as attributes, and come with the first of these."""
    exec(f"from {path} import {', '.join(RELEASED[path])}", {})
