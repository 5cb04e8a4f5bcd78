"""A program's parameters, and the data sets that it is launched on. Arrays lie in padded buffers, so strays show."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
DTYPES = ("bool", *INTEGERS, "float32", "float64", "complex64", "complex128")
MARGIN = 4  # Elements at each end of a buffer that no array reaches.

#: The scalar parameters. The type of `s`, a numpy scalar, is the program's choice.
SCALARS = ("k", "w", "flag", "z", "s")


class Parameter(NamedTuple):
    """An array. Its dtype, rank and layout are the same in every data set, so one compiled kernel serves them all."""

    name: str
    dtype: str
    axes: str  # A letter for each extent that a data set chooses, or a digit.
    order: tuple[int, ...]  # The axes, from the fastest in memory to the slowest.
    steps: tuple[int, ...]
    gap: int  # Elements left out after each row.
    buffer: str  # Arrays with one buffer overlap.
    shift: int  # In elements, from the start of the buffer's first array.

    def shape(self, data):
        return tuple(
            data.odd[2] if data.odd and data.odd[:2] == (self.name, axis) else int(data.extents.get(letter, letter))
            for axis, letter in enumerate(self.axes)
        )

    def placement(self, data):
        """The offset, the strides and the end, in elements."""
        shape, strides, dense = self.shape(data), [0] * len(self.axes), 1
        for axis in self.order:
            strides[axis] = dense * self.steps[axis]
            dense = abs(strides[axis]) * max(shape[axis], 1) + self.gap
        below = sum(-stride * max(extent - 1, 0) for extent, stride in zip(shape, strides, strict=True) if stride < 0)
        return MARGIN + self.shift + below, strides, MARGIN + self.shift + dense


@dataclass(frozen=True)
class DataSet:
    """The flavours:

    - "plain": small whole numbers and quarters, of which most sums and products are exact.
    - "fine": floats that use all their digits.
    - "sparse": mostly zeros, for ties, empty selections and singular matrices.
    - "extreme": NaN, infinities, negative zeros and the limits of the integers.
    - "wild": plain arrays, with indices and Python integers that may be out of range.
    """

    extents: dict[str, int]
    flavour: str
    seed: int
    odd: tuple[str, int, int] | None = None  # An array, one of its axes, and an extent that it has in place of its own.


def _values(rng, dtype, count, flavour):
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return _values(rng, np.finfo(dtype).dtype, 2 * count, flavour).view(dtype)
    if dtype.kind == "b":
        values = rng.random(count) < 0.5
    elif dtype.kind == "f":
        values = (rng.uniform(-4, 4, count) if flavour == "fine" else rng.integers(-16, 17, count) / 4).astype(dtype)
    else:
        values = rng.integers(-9 * (dtype.kind == "i"), 10, count).astype(dtype)
    if flavour == "sparse":
        values[rng.random(count) < 0.75] = 0
    if flavour == "extreme" and dtype.kind != "b":
        limits = dtype.kind != "f" and np.iinfo(dtype)
        special = [limits.min, limits.max, limits.max - 1, 0] if limits else [np.nan, np.inf, -np.inf, -0.0, 0.0]
        chosen = rng.random(count) < rng.choice([0.05, 0.3])
        values[chosen] = rng.choice(np.array(special, dtype), chosen.sum())
    return values


def _indices(rng, dtype, count, data):
    """Valid along the shortest of the axes that a data set chooses, unless the flavour is wild."""
    reach = max(min(data.extents.values()), 1) + 3 * (data.flavour == "wild")
    reach = min(reach, np.iinfo(dtype).max)
    return rng.integers(-reach * (np.dtype(dtype).kind == "i"), reach, count).astype(dtype)


@dataclass(frozen=True)
class Signature:
    arrays: tuple[Parameter, ...]  # The one named `index` holds indices.
    scalar_type: str

    def buffers(self, data):
        made = {}
        for first in (each for each in self.arrays if each.buffer == each.name):
            rng = np.random.default_rng([data.seed, ord(first.name[0])])
            count = MARGIN + max(each.placement(data)[2] for each in self.arrays if each.buffer == first.name)
            if first.name == "index":
                made[first.name] = _indices(rng, first.dtype, count, data)
            else:
                made[first.name] = _values(rng, first.dtype, count, data.flavour)
        return made

    def scalars(self, data):
        rng = np.random.default_rng(data.seed)
        return {
            "k": int(rng.choice([-200, -7, -1, 0, 6, 300]) if data.flavour == "wild" else rng.choice([1, 1, 2])),
            "w": _values(rng, "float64", 1, data.flavour).item(),
            "flag": data.seed % 2 == 0,
            "z": _values(rng, "complex128", 1, "plain").item(),
            "s": _values(rng, self.scalar_type, 1, data.flavour)[0],
        }

    def arguments(self, data, buffers):
        """Every parameter's value, with the arrays laid over numpy's or cupy's buffers."""
        return {each.name: _view(buffers[each.buffer], each, data) for each in self.arrays} | self.scalars(data)


def _view(buffer, parameter, data):
    offset, strides, _ = parameter.placement(data)
    offset, strides = offset * buffer.itemsize, tuple(stride * buffer.itemsize for stride in strides)
    if isinstance(buffer, np.ndarray):
        return np.ndarray(parameter.shape(data), buffer.dtype, buffer, offset, strides)
    return type(buffer)(parameter.shape(data), buffer.dtype, buffer.data + offset, strides)


def _layout(rng, rank):
    """The order of the axes, their steps, and the gap."""
    order, steps = tuple(reversed(range(rank))), (1,) * rank
    match rng.choice(["C", "C", "C", "Fortran", "strided", "reversed", "any"]):
        case "Fortran":
            return order[::-1], steps, 0
        case "strided":
            return order, tuple(rng.choice([1, 2, 3]) for _ in order), rng.choice([0, 1])
        case "reversed":
            return order, tuple(rng.choice([-1, -1, 1]) for _ in order), 0
        case "any":
            return tuple(rng.sample(order, rank)), tuple(rng.choice([1, 1, 2, -1, -2]) for _ in order), 1
    return order, steps, 0


def choose_signature(rng):
    """The arrays' shapes are mostly cut from one, and their dtypes are often the same, so that they can meet."""
    whole = rng.choice(["n", "n", "n", "nm", "nm", "nm", "nn", "nn", "n3", "pnm", "pnn"])
    common, arrays = rng.choice([*DTYPES, *["float64", "float32"] * 3]), []
    for name in "abc"[: rng.randint(2, 3)]:
        stretched = "".join(rng.choice([letter, "1"]) for letter in whole)
        others = [whole, whole, whole, whole[1:], whole[-1], whole[::-1], stretched, "m", ""]
        axes = rng.choice(others) if arrays else whole
        made = Parameter(name, rng.choice([common, rng.choice(DTYPES)]), axes, *_layout(rng, len(axes)), name, 0)
        if arrays and rng.random() < 0.25:
            twin = arrays[0]._replace(name=name) if rng.random() < 0.5 else made
            made = twin._replace(dtype=arrays[0].dtype, buffer="a", shift=rng.choice([0, 0, 1, 2]))
        arrays.append(made)
    dtype = rng.choice(["int64", "int64", "int32", "int8", "uint8", "uint32"])
    index = Parameter("index", dtype, rng.choice("nm"), *_layout(rng, 1), "index", 0)
    return Signature((*arrays, index), rng.choice(DTYPES))


def choose_probes(rng):
    """Two data sets that share no coincidence of extents, so that what fits both fits most."""
    seed = 2 * rng.randrange(10**6)
    return DataSet({"n": 4, "m": 5, "p": 2}, "plain", seed), DataSet({"n": 5, "m": 3, "p": 4}, "plain", seed + 1)


def choose_data_sets(rng, signature):
    """Those on which a valid program may fail, or meet an edge."""

    def data_set(flavour, extents, odd=None, **fixed):
        return DataSet({letter: rng.choice(extents) for letter in "nmp"} | fixed, flavour, rng.randrange(10**6), odd)

    def odd(extent):
        array = rng.choice([each for each in signature.arrays if each.axes])
        return array.name, rng.randrange(len(array.axes)), extent

    usual = range(2, 7)
    return (
        data_set("fine", range(3, 20), p=3),
        data_set("extreme", usual),
        data_set("extreme", range(3, 20), p=2),
        data_set("sparse", usual),
        data_set("wild", usual),
        data_set("plain", [1, 1, 2, 3]),
        data_set("plain", [0, 1, 3], **{rng.choice("nnmp"): 0}),
        data_set("plain", usual, odd(1)),
        data_set("plain", usual, odd(rng.choice([0, 2, 7]))),
    )
