"""What a tensor of torch's has beyond an array's attributes. runtime/interop/torch_access.py has the rest."""

from dataclasses import replace

from lightrt.compiler.frontend.arrays.attributes import checked_routine
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Static, Value, View


def attribute(tx: Translator, view: View, name: str) -> Value | None:
    """`detach`, `data` or `grad`; None if the view is not of a tensor."""
    borrowed = [tx.captures.inputs.references[each.position] for each in view.buffers if each.position is not None]
    tensors = [each.parent for each in borrowed if each.parent and hasattr(type(each.parent.value), "requires_grad")]
    if not tensors:
        return None
    if name == "grad":
        if tx.captures.value_of(tensors[0]) is not view:
            raise tx.error("only a tensor from outside the kernel has a .grad, under a name that is assigned once")
        return tx.captures.attribute(Static(tensors[0].value, tensors[0]), name)
    if (view.array, name) not in tx.detached_arrays:  # the passes tell arrays by identity
        buffers = frozenset(replace(each, through=name * (each.position is not None)) for each in view.buffers)
        tx.detached_arrays[view.array, name] = replace(view.array, buffers=buffers)
    detached = replace(view, array=tx.detached_arrays[view.array, name])
    return detached if name == "data" else checked_routine(tx, name, lambda: detached)
