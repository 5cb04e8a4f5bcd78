"""Programs that run on Taichi and on lightrt.taichi alike.

`python tests/taichi_dialect/programs.py tests/taichi_dialect/answers.json` records what Taichi makes of them.
"""

import json
import sys
from pathlib import Path

import numpy as np

PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def plain(value):
    """As nested lists of numbers."""
    if isinstance(value, tuple | list):
        return [number for item in value for number in plain(item)]
    return np.ravel(value.to_numpy() if hasattr(value, "to_numpy") else value).astype(float).tolist()


@program
def integers_are_32_bits_wide(ti):
    out = ti.field(ti.f64, 14)

    @ti.kernel
    def compute(big: int, small: ti.u8, mask: ti.u32):
        out[0] = big + 1
        out[1] = big * big
        out[2] = (big * 3) // 7
        out[3] = small + small
        out[4] = small + 100
        out[5] = mask + -2
        out[6] = mask * mask >> 3
        out[7] = -big % 10
        out[8] = big << 4
        out[9] = ti.cast(big, ti.i64) + 1
        out[10] = (big + 1) < 0
        out[11] = ti.cast(-3.7, int) + int(2.9)
        out[12] = 3 ** (big % 5 + 20)
        for i in range(70000, 70001):
            out[13] = i * i

    compute(2**31 - 1, 200, 2**32 - 5)
    return out


@program
def floats_are_32_bits_wide(ti):
    out = ti.field(ti.f64, 12)

    @ti.kernel
    def compute(n: int, x: float, wide: ti.f64):
        tenth = 0.1
        out[0] = (tenth * wide - 0.3) * 1e9
        out[1] = (n + 0.0) - 16777216
        out[2] = n / 2
        out[3] = x // 2
        out[4] = x % 2
        out[5] = ti.round(x) + 10 * ti.round(-x)
        out[6] = ti.floor(x, int) + 10 * ti.ceil(x)
        out[7] = ti.max(x, 1, n % 3) + ti.min(x, 0)
        out[8] = ti.sqrt(n) + ti.rsqrt(4.0)
        out[9] = x**2 + ti.pow(2, x)
        out[10] = ti.raw_mod(-n, 10)
        out[11] = ti.select(x < 0, 1, 2.5)

    compute(16777217, -2.5, 3.0)
    return out


@program
def locals_keep_their_first_type_within_their_block(ti):
    out = ti.field(float, 6)

    @ti.kernel
    def compute(x: float):
        a = 1
        a = x
        b = -1
        b += 0.5
        v = ti.Vector([1, 2])
        v[0] = x
        v *= 1.5
        out[0], out[1], out[2] = a, b, v.sum()
        for k in range(1):
            if x > 0:
                c = 0
                for _ in range(3):
                    c += 2
                out[3] = c / 4 + k
            if x > 1:
                c = 0.5
                for _ in range(3):
                    c *= x
                out[4] = c
        for k in ti.static(range(2)):
            d = ti.static(1.5 if k else 1)
            out[5] += d

    compute(2.75)
    return out


@program
def loops(ti):
    x, slots, count = ti.field(int, 1000), ti.field(int, 1000), ti.field(int, ())

    @ti.kernel
    def compute() -> ti.types.vector(4, int):
        total, most, found, ticket = 0, 0, 0, 0
        for i in x:
            x[i] = i % 7
        ti.loop_config(serialize=True)
        for i in range(1, 1000):
            x[i] += x[i - 1]
        for i in range(1000):
            total += x[i]
            ti.atomic_max(most, x[i])
            slots[ti.atomic_add(count[None], 1)] = 1
        for i in x:
            if x[i] == 21:
                found = 1
            slots[ti.atomic_add(ticket, 1)] += 1
        if total > 0:
            for i in range(1, 1000):
                x[i] = x[i - 1] + 1
        return ti.Vector([total, most, found, ticket])

    return compute(), x, slots, count[None]


@program
def templates_are_passed_by_reference(ti):
    x = ti.Vector.field(2, int, 2)

    @ti.func
    def bump(v: ti.template(), by):
        v[0] += by
        by += 1

    @ti.func
    def reset(n: ti.template()):
        n = 5  # noqa: F841

    @ti.kernel
    def compute() -> ti.types.vector(3, int):
        v, step, n = ti.Vector([0, 0]), 2, 0
        for _ in range(10000):
            bump(x[1], 1)
        ti.loop_config(serialize=True)
        for k in range(4):
            if k % 2:
                bump(v, step)
                reset(n)
        return ti.Vector([v[0], step, n])

    return compute(), x


@program
def structs_and_classes(ti):
    vec2 = ti.math.vec2

    @ti.dataclass
    class Ball:
        centre: vec2
        radius: float

        @ti.func
        def grow(self, by):
            self.radius += by

        @ti.func
        def reach(self):
            return self.centre.norm() + self.radius

    @ti.data_oriented
    class Scene:
        def __init__(self):
            self.balls = Ball.field(shape=3)
            self.shift = vec2(3, 4)

        @ti.kernel
        def build(self) -> float:
            for i in self.balls:
                self.balls[i] = Ball(self.shift * i, 1)
                self.balls[i].grow(0.5)
            ball = self.balls[2]
            ball.grow(2)
            return ball.reach()

    scene = Scene()
    return scene.build(), scene.balls.radius, scene.balls[1].centre


@program
def placed_fields_and_offsets(ti):
    a, v, total = ti.field(ti.i32), ti.Vector.field(2, float), ti.field(float)
    ti.root.dense(ti.ij, 2).dense(ti.j, 3).place(a, offset=(-1, 2))
    ti.root.dense(ti.i, 3).place(v)
    ti.root.place(total)

    @ti.kernel
    def compute():
        for index in ti.grouped(a):
            a[index] = index.dot(ti.Vector([10, 1]))
        v.fill(0.5)
        for k in ti.static(range(v.shape[0])):
            total[None] += v[k].sum() * k

    compute()
    v[1][0] = 7
    return a, a.shape, a[-1, 3], v, total[None]


@program
def ndarrays(ti):
    @ti.kernel
    def compute(a: ti.types.ndarray(), v: ti.types.ndarray(dtype=ti.math.vec3, ndim=1), w: ti.types.ndarray(ndim=1)):
        for i in a:
            a[i] = i
            v[i] = v[i].cross(ti.math.vec3(1, i, 2))
            w[i] = v[i].zy

    @ti.kernel
    def turn(v: ti.types.ndarray(dtype=ti.math.vec3, ndim=1)):
        for i in v:
            v[i] = v[i].yzx * ti.Vector(weights)

    start = np.arange(6, dtype=np.float32).reshape(2, 3)
    a, v, w = ti.ndarray(ti.i32, 2), ti.ndarray(ti.math.vec3, 2), ti.Vector.ndarray(2, float, 2)
    weights = np.array([0.5, 2.0, 4.0])
    turn(start)
    v.from_numpy(start)
    compute(a, v, w)
    return a, v, w


@program
def decompositions_follow_the_same_conventions(ti):
    out = ti.Matrix.field(3, 3, float, 7)

    @ti.kernel
    def compute(A: ti.types.matrix(3, 3, float)):
        B = A[:2, :2]
        out[0] = ti.svd(A)[1]
        out[1] = ti.polar_decompose(A)[0]
        out[2][:2, :2] = ti.svd(B)[1]
        out[3][:2, :2] = ti.polar_decompose(B)[0]
        out[4][0, :] = ti.sym_eig(A + A.transpose())[0]
        out[5][0, :2] = ti.sym_eig(B + B.transpose())[0]
        out[6][0, :] = ti.solve(A, ti.Vector([1.0, 2.0, 3.0]))

    compute(ti.Matrix([[1.0, 2.0, 0.5], [3.0, -1.0, 0.25], [0.5, 1.0, 2.0]]))
    return out


@program
def shader_functions(ti):
    m, out = ti.math, ti.Vector.field(2, float, 11)

    @ti.kernel
    def compute(z: m.vec2):
        n = m.normalize(m.vec2(1, -2))
        out[0] = m.mix(z, n, 0.3) + m.clamp(z, 0, 1)
        out[1] = m.step(0, z) + m.smoothstep(-2, 2, z)
        out[2] = m.fract(z) + m.mod(z, 0.4) + m.sign(z)
        out[3] = m.reflect(z, n)
        out[4] = m.refract(z.normalized(), n, 0.7)
        out[5] = m.rotation2d(0.4) @ z
        out[6] = m.cdiv(m.cexp(z), m.csqrt(z))
        out[7] = m.cpow(z, 2.5) + m.clog(z) + m.cinv(z)
        out[8] = z.normalized(0.5) * z.norm(0.5) * z.norm_inv(0.25)
        out[9] = m.vdir(m.distance(z, n)) + m.cross(z, n)
        out[10] = ti.one(z) + m.inverse(m.mat2(z, n)) @ m.eye(2) @ z

    compute(m.vec2(-0.75, 1.25))
    return out


@program
def bits_of_integers(ti):
    out = ti.Vector.field(2, ti.f64, 7)

    @ti.kernel
    def compute(n: int, x: float):
        v = ti.Vector([n, 5])
        out[0] = ti.bit_cast(x, ti.u32), ti.bit_cast(ti.bit_cast(x, ti.i32) ^ (1 << 22), ti.f32)
        out[1] = ti.bit_shr(v, 2)
        out[2] = ti.math.popcnt(v)
        out[3] = ti.math.clz(n + 12), ti.math.popcnt(ti.cast(n, ti.u64))
        out[4] = ti.raw_div(v, 2)
        out[5] = ti.raw_div(x, 2), ti.raw_div(n, -4)
        out[6] = ti.assume_in_range(n, n, 0, 1)

    compute(-7, -2.5)
    return out


@program
def transforms(ti):
    m, out, builder = ti.math, ti.Matrix.field(4, 4, float), ti.FieldsBuilder()
    builder.dense(ti.i, 3).place(out)
    builder.finalize()

    @ti.kernel
    def compute(v: m.vec3):
        out[0] = m.translate(v.x, v.y, v.z) @ m.scale(v.z, v.x, 2)
        out[1] = m.rot_by_axis(v, 0.7)
        out[2] = m.rotation3d(v.x, v.y, v.z)

    compute(m.vec3(0.5, -1.25, 2))
    return out


@program
def other_spellings(ti):
    pairs = ti.Struct.field({"a": float, "n": int}, shape=2)
    out = ti.Vector.field(3, float, 1)

    @ti.kernel
    def compute(x: float):
        pair = ti.Struct({"a": x, "n": 2})
        for _ in range(x):
            out[0] += pair.a
        pairs[1].n = pair.n * out[0].get_shape()[0]

    compute(3.5)
    pairs[0] = {"a": 1.5, "n": 1}
    return out, out.to_numpy(keep_dims=True).shape, pairs[0]["a"], pairs.get_member_field(pairs.keys[1])


@program
def logic_on_vectors(ti):
    out = ti.Vector.field(3, int, 4)

    @ti.kernel
    def compute(a: int) -> (int, float):
        v = ti.Vector([a, 0, 2])
        out[0] = ti.select(0 < v < 5, 1, 0)
        out[1] = ti.select(v > 1 and v < 4, 1, 0)
        out[2] = ti.select(v > 4 or v == 0, 1, 0)
        out[3] = ti.select(not v, 1, 0)
        return a / 2, a / 2

    return compute(5), out


@program
def eigenvalues(ti):
    values, vectors = ti.Matrix.field(2, 2, float, 3), ti.Matrix.field(4, 2, float, 3)

    @ti.kernel
    def compute(at: int, A: ti.math.mat2):
        values[at], V = ti.eig(A)
        vectors[at] = V * V  # the sign is not promised

    for at, A in enumerate(([[1, 2], [3, 4]], [[1, -2], [3, 0.5]], [[4, 1], [1, -3]])):
        compute(at, ti.math.mat2(A))
    return values, vectors


@program
def components_as_columns_and_as_fields(ti):
    x = ti.Vector.field(2, float, 2)
    x.from_numpy(np.arange(4, dtype=np.float32).reshape(2, 2, 1))
    ys = x.get_scalar_field(1)

    @ti.kernel
    def double():
        for i in ys:
            ys[i] *= 2

    double()
    columns = ti.Matrix.field(2, 1, float, 2)
    columns.from_numpy(x.to_numpy())
    return columns, columns.to_numpy().shape, {ti.i32: 1, ti.f32: 2}[x.dtype]


@program
def lists_and_dicts_of_integers(ti):
    out, evens, odds = ti.field(int, (2, 12)), ti.field(int, 2), ti.field(int, 2)

    @ti.func
    def grow(items: ti.template(), first):
        items[0] = first
        items.append(3)

    @ti.func
    def overwrite(items):
        items[0] = -1

    @ti.kernel
    def compute(n: int):
        for row in range(2):
            squares = [0]
            for k in ti.static(range(1, 3)):
                squares.append(k * k * n)
            counts = [row, 2]
            copy = counts
            copy[0] = 100
            if row > 0:
                counts[1] = n * 2.75  # it stays an integer
            for j in range(n):
                counts[0] += j
            grow(squares, 7)
            overwrite(squares)
            squares.extend([5, n])
            squares.insert(1, row)
            last = squares.pop()
            grid = [[0, 0] for _ in ti.static(range(2))]
            grid[1][0] = n
            sides = {"wide": n, "high": 1}
            if row == 0:
                sides["high"] += n
            area = sides["wide"] * sides["high"]
            for at, value in ti.static(enumerate([counts[0], counts[1], copy[0], last, grid[1][0] - grid[0][0], area])):
                out[row, at] = value
            for at, value in ti.static(enumerate(list(squares))):
                out[row, 6 + at] = value
            fields = ti.static([evens])
            fields.append(odds)
            for field in ti.static(fields):
                field[row] += row + 1

    compute(4)
    return out, evens, odds


@program
def static_names_stand_for_integers_in_place(ti):
    out, shared = ti.field(int, 8), ti.field(int, ())

    @ti.kernel
    def compute(n: int):
        pair, low, high = [n, 2], 1, n
        a, b = ti.Vector([n, 2]), ti.Vector([3, n])
        for v in ti.static([a, b]):
            v[0] = 9
        ti.loop_config(serialize=True)
        for turn in range(n):
            for at, item in ti.static(enumerate(pair)):
                if turn > 0:
                    item += at + 1
            for source, target in ti.static([(low, high), (high, shared[None])]):
                target += source
        same = ti.static(pair)
        same[0] *= 10
        for at, value in ti.static(enumerate([pair[0], pair[1], low, high, a.x, a.y, b.x, b.y])):
            out[at] = value

    compute(3)
    return out, shared


@program
def arms_and_helpers_take_vectors(ti):
    out, always = ti.Vector.field(2, float, (2, 7)), True

    @ti.func
    def doubled(v: ti.i32) -> float:
        return v * 2

    @ti.func
    def mislabelled(v) -> ti.math.vec3:
        return v

    @ti.real_func
    def noted(limit: int, tried: ti.ref(int)) -> int:
        tried = limit
        return limit + tried

    @ti.kernel
    def compute():
        for n in range(2):
            v, tried = ti.Vector([1.5, n + 2.5]), 0
            out[n, 0] = (0 if n else v).yx
            out[n, 1] = (1 if always else v).yx
            half = n if always else 0.5
            half += 0.5
            out[n, 2] = half
            out[n, 3] = doubled(v)
            out[n, 4] = mislabelled(v)
            out[n, 5] = ti.cast(any(ti.Matrix([[0, 0], [0, n]])), int), ti.cast(all(ti.Matrix([[1, 1], [1, n]])), int)
            found = noted(n + 3, tried)
            out[n, 6] = found, tried

    compute()
    return out


@program
def clamped_indices_of_integers(ti):
    @ti.func
    def corner(a: ti.template(), i):
        return a[i, i]

    @ti.kernel
    def read(
        a: ti.types.ndarray(boundary="clamp"), v: ti.types.ndarray(ti.math.ivec2, boundary="clamp"), i: int
    ) -> int:
        a[i, -i] += 100
        return corner(a, i) + v[-i][1] * 1000 + v[0][i] * 10000

    a, v = np.arange(6, dtype=np.int32).reshape(2, 3), np.arange(1, 5, dtype=np.int32).reshape(2, 2)
    return [read(a, v, i) for i in (9, -9, 0)], a


@program
def python_objects_give_integers(ti):
    box = ti.ndrange((1, 3), 2)
    x, blocks, out = ti.Vector.field(2, int), ti.root.dense(ti.i, 2), ti.field(int, 5)
    blocks.dense(ti.i, 4).place(x)

    @ti.kernel
    def compute(flag: ti.u1):
        for i, j in ti.static(box):
            out[0] += i * 10 + j
        for at in ti.grouped(x.parent(2)):
            out[1] += at[0] + 1
        for i in x:
            x.get_scalar_field(1)[i] = ti.rescale_index(x, blocks, [i])[0]
        out[2] = sorted([5, 1, 3])[1] + int(np.prod((2, 3))) + flag
        out[3] = ti.static(isinstance(x, ti.MatrixField)) + 2 * ti.static(hasattr(out, "n"))
        out[4] = ti.cast(ti.get_addr(out, 3) - ti.get_addr(out.snode, [1]), int)

    compute(1)
    return out, x


@program
def captured_tables_of_integers(ti):
    steps, size, big, two = np.array([[1, 0], [-1, 2]]), np.array([3, 2]), np.array([2**30]), np.array(2)
    out = ti.field(ti.i64, (2, 2, 2))

    @ti.kernel
    def compute(n: int):
        for i, j in ti.ndrange(*(size - [1, 0])):
            for k in ti.static(range(size[1])):
                out[i, j, k] = ti.Vector(steps[k]).dot(ti.Vector([i, j])) + steps[k, 0] * size.max() + n * two
        out[0, 0, 0] = n * big[0]  # a Python number, so the product wraps

    compute(5)
    return out


if __name__ == "__main__":
    import taichi

    taichi.init(arch=taichi.cpu, offline_cache=False, log_level=taichi.ERROR)
    lines = (f"{json.dumps(name)}: {json.dumps(plain(each(taichi)))}" for name, each in PROGRAMS.items())
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(lines) + "\n}\n")
