"""Plain numpy functions, compiled by Pythran. A build is slow, so it is kept in build/pythran, and so is a failure."""

import ast
import hashlib
import importlib.util
import inspect
import re
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from benchmarks.harness import machine

CACHE = Path(__file__).parents[2] / "build" / "pythran"
FLAGS = ("-O3", "-march=native", "-DUSE_XSIMD")


def compiled(function: FunctionType, arguments: tuple[Any, ...], *, openmp: bool) -> Callable[..., Any]:
    """Raises RuntimeError, with the compiler's first complaint, if Pythran cannot compile the function."""
    export = f"#pythran export {function.__name__}({', '.join(map(_type_of, arguments))})"
    source = "\n\n".join([export, "import numpy as np", *_definitions(function).values(), ""])
    # Without the wheel, Pythran's own BLAS-free loops at least let it take part.
    blas = "scipy-openblas" if importlib.util.find_spec("scipy_openblas64") else "none"
    flags = [*FLAGS, *["-fopenmp"] * openmp, "--config", f"compiler.blas={blas}"]
    processor = machine.describe().partition(",")[0]
    key = repr((source, flags, processor, sys.version, metadata.version("pythran"), np.__version__))
    name = f"{function.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    library, log = CACHE / f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}", CACHE / f"{name}.log"

    if not library.exists() and not log.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        (CACHE / f"{name}.py").write_text(source)
        command = [sys.executable, "-m", "pythran.run", *flags, f"{name}.py", "-o", library.name]
        log.write_bytes(subprocess.run(command, cwd=CACHE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout)
    if not library.exists():
        complaint = re.search(r"[eE]rror: (.+)", log.read_text(errors="replace"))
        raise RuntimeError(complaint[1] if complaint else f"see {log.name}")

    spec = importlib.util.spec_from_file_location(name, library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, function.__name__)


def _type_of(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype.name}[{', '.join(':' * value.ndim)}]"
    return type(value).__name__


def _definitions(function: FunctionType) -> dict[str, str]:
    """The source of the function and of its helpers, less the annotations, which Pythran would take for its own."""
    definitions: dict[str, str] = {}
    for name in function.__code__.co_names:
        if isinstance(helper := function.__globals__.get(name), FunctionType):
            definitions |= _definitions(helper)
    (tree,) = ast.parse(inspect.getsource(function)).body
    tree.returns = None
    for parameter in tree.args.args:
        parameter.annotation = None
    return definitions | {function.__name__: ast.unparse(tree)}
