"""`taichi.math`."""

from builtins import pow  # noqa: UP029 (it is exported)
from math import e, inf, nan, pi
from typing import Any as _Any

from numpy import acos, asin, atan2, cos, degrees, exp, isinf, isnan, log, log2, radians, sign, sin, sqrt, tan, tanh

from lightrt.language.primitives import count_leading_zeros as clz
from lightrt.language.primitives import count_ones as popcnt
from lightrt.language.primitives import maximum as max
from lightrt.language.primitives import minimum as min
from lightrt.language.shading import (
    cconj,
    cdiv,
    cexp,
    cinv,
    clamp,
    clog,
    cmul,
    cpow,
    cross,
    csqrt,
    determinant,
    distance,
    dot,
    eye,
    fract,
    inverse,
    length,
    mix,
    mod,
    normalize,
    reflect,
    refract,
    rotation2d,
    smoothstep,
    step,
    vdir,
)
from lightrt.taichi import types as _types
from lightrt.taichi.compounds import UnsignedType as _UnsignedType
from lightrt.taichi.library.functions import ceil, floor, round
from lightrt.taichi.library.transforms import rot_by_axis, rot_yaw_pitch_roll, rotation3d, scale, translate
from lightrt.taichi.missing import missing as _missing

__all__ = [
    "acos", "asin", "atan2", "cconj", "cdiv", "ceil", "cexp", "cinv", "clamp", "clog", "clz", "cmul", "cos", "cpow",
    "cross", "csqrt", "degrees", "determinant", "distance", "dot", "e", "exp", "eye", "floor", "fract", "inf",
    "inverse", "isinf", "isnan", "ivec2", "ivec3", "ivec4", "length", "log", "log2", "mat2", "mat3", "mat4", "max",
    "min", "mix", "mod", "nan", "normalize", "pi", "popcnt", "pow", "radians", "reflect", "refract", "rot_by_axis",
    "rot_yaw_pitch_roll", "rotation2d", "rotation3d", "round", "scale", "sign", "sin", "smoothstep", "sqrt", "step",
    "tan", "tanh", "translate", "uvec2", "uvec3", "uvec4", "vdir", "vec2", "vec3", "vec4",
]  # fmt: skip

vec2, vec3, vec4 = (_types.vector(n, float) for n in (2, 3, 4))
ivec2, ivec3, ivec4 = (_types.vector(n, int) for n in (2, 3, 4))
uvec2, uvec3, uvec4 = (_UnsignedType._of((n,), None) for n in (2, 3, 4))
mat2, mat3, mat4 = (_types.matrix(n, n, float) for n in (2, 3, 4))


def __getattr__(name: str) -> _Any:
    raise _missing("math", name)
