"""The launcher reads CPython's and numpy's structs, in C and in machine code of its own. Both must see every change."""

import collections
import copy
import dataclasses
import gc
import itertools
import pickle
import sys
import types
import warnings

import numpy as np
import pytest

import lightrt as lr
from lightrt import _native


@pytest.fixture(autouse=True, params=["guard-stubs", "loops"])
def _either_way(request):
    _native.allow_guard_stubs(request.param == "guard-stubs")
    yield
    _native.allow_guard_stubs(not request.config.option.no_guard_stubs)


def read_member(owner):
    return owner.member[0] * owner.scale


def classes():
    class Plain:
        def __init__(self):
            self.before, self.member, self.scale = None, np.ones(1), 1

    class Slotted:
        __slots__ = ("member", "scale")

        def __init__(self):
            self.member, self.scale = np.ones(1), 1

    class Crowded(Plain):
        def __init__(self):
            for number in range(100):
                setattr(self, f"other{number}", number)
            super().__init__()

    class Mixed(Slotted):
        scale = 7

    class Tupled(tuple):
        __init__ = Plain.__init__

    class Spaced(types.SimpleNamespace):
        __init__ = Plain.__init__

    @dataclasses.dataclass
    class Data:
        member: object = dataclasses.field(default_factory=lambda: np.ones(1))
        scale: float = 1

    return {each.__name__: each for each in (Plain, Slotted, Crowded, Mixed, Tupled, Spaced, Data)}


def rebind(owner):
    owner.member, owner.scale = np.full(1, 2.0), 3


def through_the_dict(owner):
    vars(owner)["scale"] = 5


def replace_the_dict(owner):
    owner.__dict__ = {"".join(["sca", "le"]): 6, "member": np.ones(1)}


def reorder(owner):
    del owner.member, owner.scale
    owner.scale, owner.member = 4, np.ones(1)


def fall_back_on_the_class(owner):
    del owner.scale
    type(owner).scale = 8


def shadow_with_a_property(owner):
    type(owner).scale = property(lambda self: 9)


def intercept(owner):
    type(owner).__getattribute__ = lambda self, name: 10 if name == "scale" else object.__getattribute__(self, name)


def gain_a_setter(owner):
    class Descriptor:
        def __get__(self, instance, kind):
            return 11

    type(owner).scale = Descriptor()
    yield
    Descriptor.__set__ = lambda self, instance, value: None


def change_class(owner):
    owner.__class__ = type("Changed", (type(owner),), {"__slots__": (), "scale": property(lambda self: 12)})


CHANGES = [
    rebind, through_the_dict, replace_the_dict, reorder, fall_back_on_the_class, shadow_with_a_property, intercept,
    gain_a_setter, change_class,
]  # fmt: skip
NEED_A_DICT = {("Slotted", through_the_dict), ("Slotted", replace_the_dict), ("Spaced", replace_the_dict)}


@pytest.mark.parametrize("kind", classes())
def test_an_attribute_is_read_as_python_reads_it(kind):
    for change in CHANGES:
        if (kind, change) in NEED_A_DICT:
            continue
        owner, kernel = classes()[kind](), lr.kernel(read_member)
        other = copy.copy(type(owner)())
        assert [kernel(each) for each in (owner, owner, other, owner)] == [1] * 4
        for _ in change(owner) or ():
            assert [kernel(owner), kernel(owner)] == [read_member(owner)] * 2
        for each in (owner, owner, other):
            assert kernel(each) == read_member(each), change.__name__


@pytest.mark.parametrize("kind", ["Plain", "Slotted", "Spaced"])
def test_a_deleted_attribute_is_missed(kind):
    owner, kernel = classes()[kind](), lr.kernel(read_member)
    kernel(owner)
    del owner.member
    with pytest.raises(lr.CompileError, match="member"):
        kernel(owner)


def test_a_launch_gives_an_instance_no_dict():
    owner = classes()["Plain"]()
    lr.kernel(read_member)(owner)
    assert not any(isinstance(each, dict) for each in gc.get_referents(owner))


def test_a_global_is_followed_as_its_dict_grows_and_shrinks(load_module):
    module = load_module("table = np.zeros(1)\n@lr.kernel\ndef subject():\n    return abs(table[0])\n")
    names = vars(module)
    for number in range(1, 700):
        names[f"other{number}"] = np.full(1, -5.0)
        if number % 7 == 0:
            del names["table"]
        if number == 600:
            names[0] = "a key that is no string changes the kind of table"
        names["table"] = np.full(1, -float(number))
        assert module.subject() == module.subject() == number
    names["abs"] = lambda value: value
    assert module.subject() == -699


def layouts():
    def grid():
        return np.arange(36.0).reshape(6, 6)

    frozen = grid()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(bytearray(8 * 36 + 1), np.float64, offset=1).reshape(6, 6)
    unaligned[...] = grid()
    return [
        grid(), grid().T, grid()[1:, 1:], grid()[::2, ::2], grid()[::-1], grid().astype(np.float32), frozen, unaligned,
        grid().astype(np.int64), grid().view(np.recarray), pickle.loads(pickle.dumps(grid())),
        np.broadcast_to(grid()[0], (6, 6)),
    ]  # fmt: skip


def test_any_array_may_follow_any_other():
    Pair = collections.namedtuple("Pair", "unused held")
    captured = None

    @lr.kernel
    def corners(a, pair):
        return a[1, 2], pair.held[2, 1], captured[-1, -1]

    for first, second in itertools.product(layouts(), repeat=2):
        for captured in (first, second):
            assert corners(captured, Pair(None, captured)) == (captured[1, 2], captured[2, 1], captured[-1, -1])


def test_a_broadcast_result_is_not_written_after_a_strided_array():
    @lr.kernel
    def clear(a):
        a[0] = 0

    clear(np.ones(4)[::2])
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="read-only"):
        clear(np.broadcast_arrays(np.ones(1), np.ones(2))[0])


@pytest.mark.parametrize("annotation", [lr.i8, lr.u16, lr.i32, lr.u32, lr.i64])
def test_ints_on_both_sides_of_each_boundary(annotation):
    @lr.kernel
    def same(number: annotation):
        return number

    limits = np.iinfo(annotation)
    for number in (
        sign * 2**bits + step for bits in (0, 7, 16, 30, 31, 32, 63) for sign in (1, -1) for step in (-1, 0)
    ):
        if limits.min <= number <= limits.max:
            assert same(number) == number
        else:
            with pytest.raises(OverflowError):
                same(number)


def test_references_balance_when_a_lookup_fails_midway():
    @lr.kernel
    def subject(holder):
        return holder[0][0] + holder[1][0] + holder[2]

    first, kinds = np.ones(1), [np.ones(1), np.ones(1, np.int8)]
    holders = [types.SimpleNamespace(items=[first, second, 1]) for second in kinds]

    @lr.kernel
    def outer(holder):
        return subject(holder.items)

    assert [outer(holder) for holder in holders] == [3, 3]
    gc.collect()
    before = [sys.getrefcount(each) for each in (first, 1, holders[0].items)]
    for _ in range(100):
        outer(holders[0]), outer(holders[0]), outer(holders[1])
    assert [sys.getrefcount(each) for each in (first, 1, holders[0].items)] == before
