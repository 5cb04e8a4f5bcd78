"""Objects that a Taichi kernel makes from a Python class, such as `Ray(origin, direction)`.

None exists at run time. Its attributes are locals, as a struct's members are, and its class's functions are inlined.
"""

import inspect
from types import FunctionType

from lightrt.compiler.frontend.arrays.annotations import typed_like
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_library_code
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Instance, Static, Value

#: A class that overrides one of these does not keep its attributes as they are assigned.
_HOOKS = ("__new__", "__getattribute__", "__setattr__")

#: The operators whose names in the compiler are not those of Python's special methods.
_SPECIAL_NAMES = {"div": "truediv", "shl": "lshift", "shr": "rshift"}


def can_be_made(kind: object) -> bool:
    if not isinstance(kind, type) or type(kind).__call__ is not type.__call__:
        return False
    initializer = inspect.getattr_static(kind, "__init__")
    is_users = isinstance(initializer, FunctionType) and not is_library_code(initializer)
    has_hooks = any(getattr(kind, each) is not getattr(object, each) for each in _HOOKS)
    return (is_users or initializer is object.__init__) and not has_hooks


def _of_class(tx: Translator, kind: type, name: str) -> Value:
    return tx.captures.attribute(Static(kind, tx.captures.reference_to(kind, kind.__name__)), name)


def method_of(tx: Translator, owner: Instance, name: str, after: type | None = None) -> Static | None:
    """The function of a plain method. With `after`, the one that `super()` finds in that class."""
    order = owner.kind.__mro__
    bases = order[order.index(after) + 1 :] if after else () if name in owner.members else order
    base = next((each for each in bases if name in vars(each)), None)
    if base is None or not isinstance(vars(base)[name], FunctionType):
        return None
    function = _of_class(tx, base if after else owner.kind, name)
    assert isinstance(function, Static)
    return function


def get_member(tx: Translator, owner: Instance, name: str) -> Value:
    if name in owner.members:
        return owner.members[name]
    if name == "__class__":
        return Static(owner.kind, tx.captures.reference_to(owner.kind, owner.kind.__name__))
    found = inspect.getattr_static(owner.kind, name, NotImplemented)
    if found is NotImplemented:
        raise tx.error(f"{describe(owner)} has no attribute {name!r}")
    if hasattr(found, "__get__") and not isinstance(found, property | staticmethod | classmethod):
        raise tx.unsupported(f"reading {name!r} of {describe(owner)}")
    value = _of_class(tx, owner.kind, name)
    if not (isinstance(found, property) and isinstance(value, Static)):
        return value
    return tx.call(tx.captures.attribute(value, "fget"), [owner], {}, name)


def with_member(tx: Translator, owner: Instance, name: str, value: Value) -> Instance:
    """An attribute keeps its first type wherever a local does."""
    if isinstance(inspect.getattr_static(owner.kind, name, None), property):
        raise tx.unsupported(f"assigning to the property {name!r} of {describe(owner)}")
    if tx.scope.has_typed_locals and name in owner.members:
        value = typed_like(tx, value, owner.members[name])
    members = owner.members | {name: value}
    return Instance(tuple(members.values()), (owner.kind, tuple(members)))


def operate(tx: Translator, op: str, first: Value, second: Value | None = None) -> Value | None:
    """None unless an operand is such an object, and has a method for the operator."""
    name = _SPECIAL_NAMES.get(op, op)
    for receiver, other, method in ((first, second, f"__{name}__"), (second, first, f"__r{name}__")):
        if isinstance(receiver, Instance) and (function := method_of(tx, receiver, method)):
            with tx.setting(trail=(*tx.trail, tx.location)):
                return tx.call(function, [receiver, other] if other else [receiver], {}, method)
    return None
