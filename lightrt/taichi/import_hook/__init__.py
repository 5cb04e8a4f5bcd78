"""Makes `import taichi` give this dialect.

`taichi.x` is only a second key in `sys.modules` for `lightrt.taichi.x`, so no module runs twice.
"""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

#: Holds a `taichi.py` that calls `install`. A child of multiprocessing inherits `sys.path`, but not `sys.meta_path`.
_FOR_CHILDREN = str(Path(__file__).with_name("path"))

#: The files of Taichi's packages that programs import by name. Here each stands for its whole package.
_PARTS = {
    "taichi.algorithms": "_algorithms",
    "taichi._lib": "core utils",
    "taichi.lang": "_ndarray _ndrange enums exception field impl kernel_impl matrix misc ops runtime_ops snode "
    "struct util",
    "taichi.linalg": "matrixfree_cg sparse_cg sparse_matrix sparse_solver",
    "taichi.math": "mathimpl",
    "taichi.profiler": "kernel_profiler",
    "taichi.types": "annotations compound_types ndarray_type primitive_types utils",
    "taichi.ui": "camera constants scene ui",
}


class _Aliases:
    """The finder and the loader of `taichi` and its submodules."""

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "taichi" or not (ours := importlib.util.find_spec(f"lightrt.{name}")):
            return None
        spec = ModuleSpec(name, cls, origin=ours.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = ours.submodule_search_locations
        return spec

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """Python makes a placeholder. Given our module, it would overwrite that module's `__spec__`."""

    @staticmethod
    def exec_module(placeholder: ModuleType) -> None:
        """An import gives whatever it finds in `sys.modules` afterwards."""
        name = placeholder.__name__
        sys.modules[name] = module = importlib.import_module(f"lightrt.{name}")
        for part in _PARTS.get(name, "").split():
            if not hasattr(module, part):
                setattr(module, part, module)
            found = getattr(module, part)  # `taichi.lang.field` is a function too
            sys.modules[f"{name}.{part}"] = found if isinstance(found, ModuleType) else module


def install() -> None:
    """From now on `import taichi` gives this dialect, here and in the children that multiprocessing starts."""
    dialect = importlib.import_module("lightrt.taichi")
    if sys.modules.setdefault("taichi", dialect) is not dialect:
        raise RuntimeError("Taichi itself is already imported; call lightrt.taichi.install() before any import of it")
    if _Aliases not in sys.meta_path:
        sys.meta_path.insert(0, _Aliases)
    if _FOR_CHILDREN not in sys.path:
        sys.path.insert(min(1, len(sys.path)), _FOR_CHILDREN)  # programs expect their own folder to come first
