"""One of everything that can be stored, made with public names alone, so that any version of lightrt can run this.

The fixtures hold what release 0.1.0 made of these, and name `Ball` by this module's path. See fixtures/README.md.
"""

import json
import pickle
import sys
from pathlib import Path

import numba
import numpy as np

import lightrt as lr
import lightrt.taichi as ti

FIXTURES = Path(__file__).with_name("fixtures")
PROTOCOLS = range(6)


@ti.dataclass
class Ball:
    centre: ti.math.vec2
    radius: ti.f32

    def diameter(self):
        return 2 * self.radius


@lr.kernel
def running_sum(a):
    for i in range(1, len(a)):  # a serial loop, for the report to name
        a[i] += a[i - 1]


@lr.batch
def sum_twice(a):
    for _ in range(2):
        running_sum(a)


def counting(array):
    held = array.to_numpy()
    array.from_numpy(np.arange(held.size).reshape(held.shape).astype(held.dtype))
    return array


def values():
    particle = lr.types.struct(position=lr.math.vec3, mass=lr.f32)
    pair = lr.types.struct(first=particle, count=int)
    pairs = pair.field(2, offset=-1)
    pairs[0] = pair(particle((1, 2, 3), 4), 5)
    taichi_structs = ti.Struct.field({"velocity": ti.math.vec2, "age": ti.i32}, shape=2)
    taichi_structs[1].age = 7
    placed = ti.field(ti.i32)
    ti.root.dense(ti.ij, (2, 3)).place(placed)
    return {
        "ndarray": counting(lr.ndarray(lr.u8, (2, 3))),
        "field": counting(lr.field(lr.f64, 3, offset=5)),
        "field_with_no_axes": lr.field(lr.i64, ()),
        "vector_field": counting(lr.Vector.field(2, lr.f32, 3)),
        "matrix_ndarray": counting(lr.Matrix.ndarray(2, 3, lr.i16, 2)),
        "struct_field": pairs,
        "vector": lr.Vector([1.5, 2.5], lr.f32),
        "matrix": lr.Matrix([[1, 2, 3], [4, 5, 6]]),
        "index": list(lr.grouped(lr.ndrange(2, 3)))[-1],
        "struct": pairs[0],
        "untyped_struct": lr.Struct(a=1, b=lr.Vector([2.0, 3.0])),
        "vector_type": lr.math.vec3,
        "matrix_type": lr.types.matrix(2, 3, float),
        "struct_type": pair,
        "array_annotation": lr.types.ndarray(lr.math.vec2, 1),
        "template_annotation": lr.template(),
        "classes": (lr.ndarray, lr.Vector, lr.Matrix, lr.Struct, ti.Field, ti.Vector, ti.Matrix, ti.Struct),
        "arch": lr.cpu,
        "taichi_field": counting(placed),
        "taichi_ndarray": counting(ti.ndarray(ti.f32, 3)),
        "taichi_matrix_field": counting(ti.Matrix.field(2, 2, ti.f32, 2)),
        "taichi_struct_field": taichi_structs,
        "taichi_vector": ti.Vector([1, 2]),
        "taichi_struct": taichi_structs[1],
        "taichi_vector_type": ti.types.vector(2, ti.i32),
        "taichi_struct_type": ti.types.struct(a=ti.f32),
        "taichi_open_annotation": ti.types.ndarray(ti.types.vector(None, ti.f32)),
    }


def named_code():
    """What is pickled by the name of its function, in protocol 4 and later."""
    balls = Ball.field(shape=1)
    balls[0].radius = 3
    return {"balls": balls, "kernel": running_sum, "batch": sum_twice}


def reports():
    """The two reports, each also merged, and a profiler. Every kind of row is among them."""
    lr.reset_overhead()
    fresh = lr.kernel(running_sum.__wrapped__)
    adopted = lr.kernel(numba.njit(lambda text: len(text)))
    with lr.Profiler() as profiler, profiler.timeit("scope"):
        for dtype in np.int64, np.float64:
            fresh(np.ones(4, dtype))
        sum_twice(np.ones(4))
        adopted("through numba's dispatcher")
    made = {"overhead": lr.overhead_report(specializations=True), "compiles": lr.compile_report()}
    return made | {f"merged_{name}": lr.merge_reports([each, each]) for name, each in made.items()}, profiler


def write_fixtures(folder):
    stored = pickle.loads((FIXTURES / "stored.pickle").read_bytes())
    made, profiler = reports()
    by_protocol = {
        protocol: pickle.dumps(values() | made | (named_code() if protocol >= 4 else {}), protocol)
        for protocol in PROTOCOLS
    }
    (folder / "every_protocol.pickle").write_bytes(pickle.dumps(by_protocol))
    shown = made | {"profiler": profiler} | {name: stored[name] for name in ("overhead_report", "compile_report")}
    lines = (f"{json.dumps(name)}: {json.dumps(report.to_dict())}" for name, report in shown.items())
    (folder / "reports.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    from tests.release import samples  # so that the pickles do not name `__main__`

    samples.write_fixtures(Path(sys.argv[1]))
