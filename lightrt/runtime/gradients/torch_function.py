"""A kernel as a node of torch's autograd."""

import functools
import importlib
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from lightrt.language.matrix import Matrix
from lightrt.language.storage import is_array
from lightrt.language.taped_floats import TapedFloat
from lightrt.runtime.gradients.derived import DEFAULT_BUDGET, as_kernel
from lightrt.runtime.gradients.tape import Tape


def torch_function(f: Callable[..., Any], *, memory_budget: int = DEFAULT_BUDGET) -> Callable[..., Any]:
    """A function of tensors that calls `f`, and that `backward()` differentiates, once.

    What `f` returns becomes tensors: an array, a float, a vector, or a tuple of those. To torch, an argument that `f`
    writes has been through an operation in place.
    """
    torch = importlib.import_module("torch")
    kernel = MethodType(as_kernel(f.__func__), f.__self__) if isinstance(f, MethodType) else as_kernel(f)

    class Node(torch.autograd.Function):  # type: ignore[name-defined,misc]
        @staticmethod
        def forward(context: Any, keywords: tuple[str, ...], shape: list[Any], *given: Any) -> Any:
            """Its outputs are the results, and then the arguments that were written. `shape` is told which."""
            # torch takes each source for an input of its own, even where it shares memory with another. A tape follows
            # memory, so it gets a copy of each.
            sources = {at: given[at].detach().clone() for at, x in enumerate(context.needs_input_grad[2:]) if x}
            arguments = [sources.get(at, each) for at, each in enumerate(given)]
            tensors = {at: x for at, x in enumerate(arguments) if torch.is_tensor(x) and x.is_floating_point()}
            versions, count = {at: x._version for at, x in tensors.items()}, len(given) - len(keywords)
            # With gradients on, a launch refuses any other tensor that requires one, which would pass for a constant.
            with torch.enable_grad(), Tape(memory_budget=memory_budget) as tape:
                result = kernel(*arguments[:count], **dict(zip(keywords, arguments[count:], strict=True)))

            results = result if isinstance(result, tuple) else (result,)
            written = [at for at, each in tensors.items() if each._version != versions[at]]
            for at in sources.keys() & written:
                given[at].copy_(sources[at])
            context.mark_dirty(*(given[at] for at in written))
            context.tape, context.sources, context.count = tape, sources, len(given)
            context.targets = (*results, *(tensors[at].detach() for at in written))
            shape.append(slice(len(results)) if isinstance(result, tuple) else 0)
            like = next(iter(tensors.values()), None)
            return *(_as_tensor(torch, each, like) for each in results), *(given[at] for at in written)

        @staticmethod
        def backward(context: Any, *seeds: Any) -> Any:
            if torch.is_grad_enabled():
                raise RuntimeError("a torch_function has no second derivative, so it cannot take create_graph=True")
            pairs = [x for target, seed in zip(context.targets, seeds, strict=True) for x in _seeded(target, seed)]
            found = context.tape._gradients([x for x, _ in pairs], [x for _, x in pairs], [*context.sources.values()])
            gradients = dict(zip(context.sources, map(torch.as_tensor, found), strict=True))
            return None, None, *map(gradients.get, range(context.count))

    @functools.wraps(f, updated=())
    def call(*args: Any, **keywords: Any) -> Any:
        if any(torch.is_tensor(x) and x.is_complex() and x.requires_grad for x in (*args, *keywords.values())):
            raise TypeError(_ONLY_REAL)
        shape: list[Any] = []
        return Node.apply(tuple(keywords), shape, *args, *keywords.values())[shape[0]]

    return call


_ONLY_REAL = "a torch_function differentiates real numbers only; pass and return the two parts of a complex one"


def _as_tensor(torch: Any, result: Any, like: Any) -> Any:
    """An array is copied, since it may be a view of an argument, or have strides that torch lacks."""
    if result is None:
        return None
    if isinstance(result, tuple | dict):
        raise TypeError("a torch_function returns arrays, numbers and vectors, alone or in one flat tuple")
    if torch.is_tensor(result) or is_array(result):
        tensor = result.clone() if torch.is_tensor(result) else torch.as_tensor(result.copy())
    else:
        values = np.array(result.to_numpy() if isinstance(result, Matrix) else result)
        dtype = like.dtype if like is not None and values.dtype.kind == "f" else None
        tensor = torch.as_tensor(values, dtype=dtype, device=None if like is None else like.device)
    if tensor.is_complex():
        raise TypeError(_ONLY_REAL)
    return tensor


def _seeded(result: Any, seed: Any) -> list[tuple[Any, Any]]:
    """The targets in one result, each with its seed."""
    if seed is None or not seed.is_floating_point():
        return []
    if isinstance(result, float | Matrix):
        numbers = result._entries if isinstance(result, Matrix) else (result,)
        return [pair for pair in zip(numbers, seed.flatten().tolist(), strict=True) if isinstance(pair[0], TapedFloat)]
    return [(result, seed)]
