"""Points and meshes as PLY files, byte for byte as Taichi writes them."""

import os
import sys
import warnings
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

_Path: TypeAlias = str | os.PathLike[str]
_Values: TypeAlias = npt.ArrayLike

_DTYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_CORNERS = {"tri": 3, "quad": 4}


class _Channel(NamedTuple):
    """One number for each vertex, or for each face."""

    name: str
    type: str
    values: npt.NDArray[Any]


def _add(channels: list[_Channel], count: int, key: str, data_type: str, data: _Values) -> None:
    """A table gives a channel for each column: key_1, key_2 and so on."""
    if data_type not in _DTYPES:  # no error, since one of Taichi's own examples does it
        warnings.warn(f"{key!r} is left out: its type {data_type!r} is none of {', '.join(_DTYPES)}", stacklevel=3)
        return
    values = np.asarray(data).astype(_DTYPES[data_type])
    if values.shape == (count,):
        columns = {key: values}
    elif values.ndim == 2 and count and values.size % count == 0:
        columns = {f"{key}_{number}": each for number, each in enumerate(values.reshape(count, -1).T, 1)}
    else:
        raise ValueError(f"the channel {key!r} needs {count} values or rows, but has the shape {values.shape}")
    for name, column in columns.items():
        if any(each.name == name for each in channels):
            warnings.warn(f"there is a channel {name!r} already, and the file will have both", stacklevel=3)
        channels.append(_Channel(name, data_type, column))


class PLYWriter:
    """Collects the channels of the vertices and the faces, and writes them. Only x, y and z are required."""

    def __init__(
        self, num_vertices: int, num_faces: int = 0, face_type: str = "tri", comment: str = "created by PLYWriter"
    ) -> None:
        if num_vertices <= 0 or num_faces < 0:
            raise ValueError(f"a mesh cannot have {num_vertices} vertices and {num_faces} faces")
        if face_type not in _CORNERS:
            raise ValueError(f"face_type must be 'tri' or 'quad', but is {face_type!r}")
        self.num_vertices, self.num_faces, self.face_type, self.comment = num_vertices, num_faces, face_type, comment
        self.face_indices = np.full((num_faces, _CORNERS[face_type]), -1, np.int32)
        self._of_vertices: list[_Channel] = []
        self._of_faces: list[_Channel] = []

    def add_vertex_channel(self, key: str, data_type: str, data: _Values) -> None:
        _add(self._of_vertices, self.num_vertices, key, data_type, data)

    def add_vertex_pos(self, x: _Values, y: _Values, z: _Values) -> None:
        self._add_floats(x=x, y=y, z=z)

    def add_vertex_normal(self, nx: _Values, ny: _Values, nz: _Values) -> None:
        self._add_floats(nx=nx, ny=ny, nz=nz)

    def add_vertex_vel(self, vx: _Values, vy: _Values, vz: _Values) -> None:
        self._add_floats(vx=vx, vy=vy, vz=vz)

    def add_vertex_color(self, r: _Values, g: _Values, b: _Values) -> None:
        self._add_floats(red=r, green=g, blue=b)

    def add_vertex_alpha(self, alpha: _Values) -> None:
        self._add_floats(Alpha=alpha)

    def add_vertex_rgba(self, r: _Values, g: _Values, b: _Values, a: _Values) -> None:
        self._add_floats(red=r, green=g, blue=b, Alpha=a)

    def add_vertex_id(self) -> None:
        self.add_vertex_channel("id", "int", np.arange(self.num_vertices))

    def add_vertex_piece(self, piece: _Values) -> None:
        self.add_vertex_channel("piece", "int", piece)

    def add_faces(self, indices: _Values) -> None:
        """The vertices at the corners of each face, in an array of any shape."""
        corners, needed = np.asarray(indices), self.face_indices.size
        if corners.size != needed:
            raise ValueError(f"{self.num_faces} {self.face_type} faces need {needed} indices, but got {corners.size}")
        self.face_indices = corners.astype(np.int32).reshape(self.face_indices.shape)

    def add_face_channel(self, key: str, data_type: str, data: _Values) -> None:
        _add(self._of_faces, self.num_faces, key, data_type, data)

    def add_face_id(self) -> None:
        self.add_face_channel("id", "int", np.arange(self.num_faces))

    def add_face_piece(self, piece: _Values) -> None:
        self.add_face_channel("piece", "int", piece)

    def sanity_check(self) -> None:
        if not {"x", "y", "z"} <= {each.name for each in self._of_vertices}:
            raise ValueError("the vertices have no positions; call add_vertex_pos")
        if ((self.face_indices < 0) | (self.face_indices >= self.num_vertices)).any():
            raise ValueError(f"add_faces must give every corner a vertex from 0 to {self.num_vertices - 1}")

    def print_header(self, path: _Path, _format: str) -> None:
        """Start the file."""
        lines = ["ply", f"format {_format} 1.0", *(f"comment {each}" for each in self.comment.split("\n"))]
        lines += [f"element vertex {self.num_vertices}"]
        lines += (f"property {each.type} {each.name}" for each in self._of_vertices)
        if self.num_faces:
            lines += [f"element face {self.num_faces}", "property list uchar int vertex_indices"]
            lines += (f"property {each.type} {each.name}" for each in self._of_faces)
        with open(path, "w", encoding="utf-8") as file:
            print(*lines, "end_header", sep="\n", file=file)

    def export(self, path: _Path) -> None:
        self.sanity_check()
        self.print_header(path, f"binary_{sys.byteorder}_endian")
        with open(path, "ab") as file:
            for columns in self._tables():
                np.rec.fromarrays(columns).tofile(file)

    def export_ascii(self, path: _Path) -> None:
        self.sanity_check()
        self.print_header(path, "ascii")
        with open(path, "a", encoding="utf-8") as file:
            for columns in self._tables():
                texts = (map(str, each) for each in columns)
                file.writelines(" ".join(row) + " \n" for row in zip(*texts, strict=True))

    def export_frame(self, series_num: int, path: _Path) -> None:
        self.export(_in_series(path, series_num))

    def export_frame_ascii(self, series_num: int, path: _Path) -> None:
        self.export_ascii(_in_series(path, series_num))

    def _add_floats(self, **channels: _Values) -> None:
        for key, data in channels.items():
            self.add_vertex_channel(key, "float", data)

    def _tables(self) -> tuple[list[Any], list[Any]]:
        """The columns of the vertices, and those of the faces. A face begins with its number of corners."""
        corners = np.full(self.num_faces, self.face_indices.shape[1], np.uint8)
        of_faces = [corners, *self.face_indices.T, *(each.values for each in self._of_faces)]
        return [each.values for each in self._of_vertices], of_faces


def _in_series(path: _Path, number: int) -> str:
    return f"{os.fspath(path).removesuffix('.ply')}_{number:06d}.ply"
