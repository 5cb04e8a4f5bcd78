"""A kernel as a node of torch's autograd."""

import functools
import importlib
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from lightrt.language.taped_floats import TapedFloat
from lightrt.runtime.gradients.derived import DEFAULT_BUDGET, as_kernel
from lightrt.runtime.gradients.shadow_memory import plain_array
from lightrt.runtime.gradients.tape import Tape


def torch_function(f: Callable[..., Any], *, memory_budget: int = DEFAULT_BUDGET) -> Callable[..., Any]:
    """A function of tensors that calls `f`, and that `backward()` differentiates.

    What `f` returns becomes tensors: an array, a float, a vector, or a tuple of those. `f` may write its arguments,
    but not one that requires a gradient.
    """
    torch = importlib.import_module("torch")
    kernel = MethodType(as_kernel(f.__func__), f.__self__) if isinstance(f, MethodType) else as_kernel(f)

    class Node(torch.autograd.Function):  # type: ignore[name-defined,misc]
        @staticmethod
        def forward(context: Any, keywords: tuple[str, ...], *given: Any) -> Any:
            arguments = [each.detach() if torch.is_tensor(each) else each for each in given]
            sources = {at: arguments[at] for at, is_needed in enumerate(context.needs_input_grad[1:]) if is_needed}
            versions = {at: each._version for at, each in sources.items()}
            count = len(given) - len(keywords)
            with Tape(memory_budget=memory_budget) as tape:
                result = kernel(*arguments[:count], **dict(zip(keywords, arguments[count:], strict=True)))
            if changed := [at for at, each in sources.items() if each._version != versions[at]]:
                problem = f"{kernel.__qualname__} has written argument {changed[0]}, which requires a gradient"
                raise RuntimeError(f"{problem}; work on a copy of it, and return that")
            context.tape, context.sources, context.count = tape, sources, len(given)
            context.results = result if isinstance(result, tuple) else (result,)
            like = next((each for each in given if torch.is_tensor(each) and each.is_floating_point()), None)
            tensors = tuple(_as_tensor(torch, each, like) for each in context.results)
            return tensors if isinstance(result, tuple) else tensors[0]

        @staticmethod
        @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
        def backward(context: Any, *seeds: Any) -> Any:
            pairs = [
                pair for result, seed in zip(context.results, seeds, strict=True) for pair in _seeded(result, seed)
            ]
            arrays = {at: plain_array(each, "a tensor") for at, each in context.sources.items()}
            walk = context.tape._walk_back([x for x, _ in pairs], [x for _, x in pairs], list(arrays.values()))
            gradients = {}
            for at, array in arrays.items():  # torch adds up those of two views of one tensor, so each counts once
                shadow = walk.shadows.of(array)
                gradients[at], shadow[...] = torch.as_tensor(_own_share(shadow)), 0
            return None, *map(gradients.get, range(context.count))

    @functools.wraps(f, updated=())
    def call(*args: Any, **keywords: Any) -> Any:
        return Node.apply(tuple(keywords), *args, *keywords.values())

    return call


def _as_tensor(torch: Any, result: Any, like: Any) -> Any:
    """An array is copied, since torch must not see the memory of an argument or of the tape's own."""
    if result is None:
        return None
    if hasattr(result, "dtype") and hasattr(result, "shape") and not hasattr(result, "_entries"):
        return torch.as_tensor(result).clone()
    values = np.array(result.to_numpy() if hasattr(result, "_entries") else result)
    dtype = like.dtype if like is not None and values.dtype.kind == "f" else None
    return torch.as_tensor(values, dtype=dtype, device=None if like is None else like.device)


def _seeded(result: Any, seed: Any) -> list[tuple[Any, Any]]:
    """The targets in one result, each with its seed."""
    if seed is None or not seed.is_floating_point():
        return []
    if isinstance(result, float) or hasattr(result, "_entries"):
        numbers = getattr(result, "_entries", (result,))
        return [pair for pair in zip(numbers, seed.flatten().tolist(), strict=True) if isinstance(pair[0], TapedFloat)]
    return [(plain_array(result, "a result"), seed)]


def _own_share(shadow: Any) -> Any:
    """Along an axis that torch has expanded, all the elements are one. torch will sum them, so they share it."""
    repeats = np.prod([extent for extent, stride in zip(shadow.shape, shadow.strides, strict=True) if not stride])
    return shadow / shadow.dtype.type(max(repeats, 1))
