"""Trees of dense nodes, fields that are placed in them, and the memory around a field."""

import copy
import gc
import weakref

import numpy as np
import pytest

import lightrt.taichi as ti


def test_a_field_knows_the_nodes_above_it():
    x, blocks = ti.field(int), ti.root.dense(ti.i, 2)
    blocks.dense(ti.ij, (4, 3)).place(x)
    assert str(x.snode) == "ti.root => dense [2] => dense [8, 3] => place [8, 3]"
    assert (x.parent(0), x.parent(2), x.parent(3), x.parent(4)) == (x.snode, blocks, ti.root, None)
    assert (ti.field(int, (2, 5)).parent().shape, ti.field(int, ()).parent()) == ((2, 5), ti.root)
    with pytest.raises(TypeError, match="ndarray"):
        ti.ndarray(int, 2).parent()


def test_a_field_with_no_shape_knows_its_elements():
    m, cells = ti.Matrix.field(2, 3, ti.i16), ti.Struct.field({"v": ti.math.vec2})
    assert (m.n, m.m, m.ndim, m.dtype, cells.keys, cells.v.n, cells.v.dtype) == (2, 3, 2, ti.i16, ["v"], 2, ti.f32)
    assert "no shape" in str(m)
    for use in (lambda: m.shape, m.to_numpy, lambda: cells[0], cells.parent, ti.kernel(lambda: cells[0].v)):
        with pytest.raises(RuntimeError, match="no shape"):
            use()


def test_components_and_members_may_be_placed_one_by_one():
    cells = ti.Struct.field({"mass": float, "v": ti.math.ivec2})
    vx, vy = (cells.v.get_scalar_field(at) for at in range(2))
    for part in (vy, cells.mass, vx):
        with pytest.raises(RuntimeError, match="no shape"):
            cells.to_numpy()
        ti.root.dense(ti.i, 3).place(part, offset=-1)

    @ti.kernel
    def number():
        for i in cells:
            cells[i].mass = i
            vy[i] = cells[i].mass * 2

    number()
    assert (cells.shape, cells.v.to_numpy().tolist()) == ((3,), [[0, -2], [0, 0], [0, 2]])


def test_the_parts_of_a_field_must_agree_and_are_placed_once():
    v = ti.Vector.field(2, float)
    ti.root.dense(ti.i, 3).place(v.get_scalar_field(0))
    with pytest.raises(RuntimeError, match="placed already"):
        ti.root.dense(ti.i, 3).place(v)
    with pytest.raises(RuntimeError, match=r"one shape.*0, 3.*0, 4"):
        ti.root.dense(ti.i, 4).place(v.get_scalar_field(1))


def test_a_destroyed_field_is_refused_even_by_a_kernel_that_has_used_it():
    builder, x, cells, other = ti.FieldsBuilder(), ti.field(int), ti.Struct.field({"a": int}), ti.field(int, 2)
    builder.dense(ti.i, 2).place(x, cells)
    tree, read = builder.finalize(), ti.kernel(lambda: x[0])
    assert read() == 0
    tree.destroy()
    for use in (read, x.to_numpy, cells.to_numpy, tree.destroy):
        with pytest.raises(RuntimeError, match="destroyed"):
            use()
    assert other[1] == 0


def test_a_tree_does_not_keep_its_fields():
    x = ti.Vector.field(2, float)
    ti.root.dense(ti.i, 2).place(x)
    held = weakref.ref(x)
    del x
    gc.collect()
    assert held() is None


def test_a_field_prints_as_its_elements():
    assert str(ti.field(int, 2)) == "[0 0]"
    assert str(ti.Struct.field({"a": ti.i64}, shape=1)) == "{'a': array([0])}"


@pytest.mark.parametrize("shape", [(3,), (4, 1000), (2, 30, 40)])
@pytest.mark.parametrize("made", [lambda x: x, copy.deepcopy], ids=["allocated", "copied"])
def test_a_write_just_outside_a_field_lands_in_its_own_margins(shape, made):
    x = made(ti.Vector.field(3, int, shape))

    @ti.kernel
    def overrun():
        for at in ti.grouped(ti.ndrange(*[(-2, extent + 2) for extent in x.shape])):
            x[at] = 7

    block = np.asarray(x).base
    assert block.size > np.asarray(x).size  # or the launch would damage the heap
    overrun()
    strides = np.array(np.asarray(x).strides[:-1]) // 4
    assert np.count_nonzero(block) >= np.asarray(x).size + 2 * strides[0]
    assert np.ptp(np.flatnonzero(block)) + 1 == np.asarray(x).size + 4 * strides.sum()
