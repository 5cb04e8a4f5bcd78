"""The classes by which programs tell fields and ndarrays apart. Here all are Fields, so these only classify."""

from typing import Any

from lightrt.taichi.fields import Field


class _Kind(type):
    _is_ndarray: bool
    _element_ranks: tuple[int, ...]

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Field) and value._is_ndarray == cls._is_ndarray and value.ndim in cls._element_ranks

    def __call__(cls, *args: Any, **options: Any) -> Any:
        raise TypeError(f"ti.{cls.__name__} is only for isinstance; allocate with ti.field or ti.ndarray")


def _kind(name: str, is_ndarray: bool, *element_ranks: int) -> Any:
    return _Kind(name, (), {"__module__": "lightrt.taichi", "_is_ndarray": is_ndarray, "_element_ranks": element_ranks})


ScalarField, MatrixField = _kind("ScalarField", False, 0), _kind("MatrixField", False, 1, 2)
Ndarray, ScalarNdarray = _kind("Ndarray", True, 0, 1, 2), _kind("ScalarNdarray", True, 0)
VectorNdarray, MatrixNdarray = _kind("VectorNdarray", True, 1), _kind("MatrixNdarray", True, 2)
