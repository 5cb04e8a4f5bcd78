"""Taichi's gradients. Where a program keeps Taichi's rules, the expected values are also what Taichi 1.7 gives."""

import numpy as np
import pytest

import lightrt.taichi as ti


@pytest.fixture(autouse=True)
def _default_options():
    ti.init()


def field(values, **options):
    made = ti.field(float, np.shape(values), **options)
    made.from_numpy(np.array(values))
    return made


@ti.kernel
def square(x: ti.template(), y: ti.template()):
    for i in x:
        y[i] = x[i] * x[i]


@ti.kernel
def add_up(x: ti.template(), loss: ti.template()):
    for i in x:
        loss[None] += x[i]


def test_a_tape_adds_to_grad_and_clears_what_was_overwritten():
    x, y, loss = (field(each, needs_grad=True) for each in ([1, 2], [0, 0], 9))
    for _ in range(2):
        with ti.ad.Tape(loss):
            square(x, y)
            add_up(y, loss)
    assert (loss[None], list(x.grad), list(y.grad)) == (5, [2, 4], [0, 0])
    with ti.ad.Tape(loss, clear_gradients=False):
        add_up(x, loss)
    assert list(x.grad) == [3, 5]


def test_overwriting_and_while_need_no_rules():
    x, loss = field([3], needs_grad=True), field(0, needs_grad=True)

    @ti.kernel
    def halve():
        while x[0] > 1:
            x[0] = x[0] / 2

    with ti.ad.Tape(loss):
        square(x, x)
        halve()
        add_up(x, loss)
    assert x.grad[0] == 6 / 16


def test_a_field_with_no_grad_is_a_constant_and_a_tie_goes_to_the_second():
    x, y, loss = field([2], needs_grad=True), field([0]), field(0, needs_grad=True)

    @ti.kernel
    def mix():
        for i in x:
            loss[None] += y[i] * x[i] + 10 * ti.max(x[i], 2.0) + 100 * ti.min(2.0, x[i])

    with ti.ad.Tape(loss):
        square(x, y)
        mix()
    assert x.grad[0] == 104


def test_the_grad_of_a_method_writes_no_field():
    @ti.data_oriented
    class Layer:
        def __init__(self):
            self.x, self.y = ti.Vector.field(2, float), ti.field(float)
            ti.root.dense(ti.i, 1).place(self.x, self.y)
            ti.root.lazy_grad()

        @ti.kernel
        def forward(self, scale: float):
            for i in self.x:
                self.y[i] += scale * self.x[i].norm_sqr()

        @ti.kernel
        def descend(self):
            for i in self.x:
                self.x[i] -= self.x.grad[i]

    layer = Layer()
    layer.x[0] = [1, 2]
    layer.forward(3)
    layer.y.grad[0] = 1
    layer.forward.grad(3)
    layer.descend()
    assert (layer.y[0], list(layer.x[0])) == (15, [-5, -10])


def test_a_grad_can_be_placed_before_or_after_its_field():
    first, second, third = ti.field(float), ti.field(float, needs_grad=True), ti.field(float)
    ti.root.dense(ti.i, 2).place(first.grad, first, second, second.grad, third)
    ti.root.dense(ti.i, 2).place(third.grad)
    assert [each.grad.shape for each in (first, second, third)] == [(2,)] * 3
    with pytest.raises(RuntimeError, match="cannot have derivatives of shape"):
        ti.root.dense(ti.i, 3).place(ti.field(float, 2).grad)


def test_ndarrays_and_structs():
    points = ti.Struct.field({"at": ti.math.vec2, "tag": int}, shape=1, needs_grad=True)
    scale, loss = ti.ndarray(float, 1, needs_grad=True), ti.ndarray(float, 1, needs_grad=True)
    points[0].at, scale[0] = [1, 2], 3

    @ti.kernel
    def energy(scale: ti.types.ndarray(needs_grad=True), loss: ti.types.ndarray()):
        for i in points:
            loss[0] += scale[0] * points[i].at.norm_sqr()

    with ti.ad.Tape(loss):
        energy(scale, loss)
    assert (scale.grad[0], list(points.grad[0].at)) == (5, [6, 12])


def test_forward_mode():
    x, y = (field(each, needs_dual=True) for each in ([1, 2], [0, 0]))
    with ti.ad.FwdMode(loss=y, param=x, seed=[0, 10]):
        square(x, y)
    assert (list(y), list(y.dual), list(x.dual)) == ([1, 4], [0, 40], [0, 0])


def test_replaced_and_stopped_gradients():
    x, y, loss = (field(each, needs_grad=True) for each in ([3], [0], 0))

    @ti.ad.grad_replaced
    def forward(times):
        square(x, y)

    @ti.ad.grad_for(forward)
    def backward(times):
        x.grad[0] += times * y.grad[0]

    @ti.kernel
    def stopped():
        ti.stop_grad(x)
        loss[None] += x[0] * y[0]

    with ti.ad.Tape(loss):
        forward(7)
        ti.ad.no_grad(add_up)(x, loss)
        stopped()
    assert (loss[None], x.grad[0]) == (30, 21)
    ti.ad.clear_all_gradients()
    assert x.grad[0] == 0


def test_mistakes():
    x = field([1])
    with pytest.raises(RuntimeError, match="needs_grad=True"), ti.ad.Tape(field(0)):
        pass
    with pytest.raises(ti.TaichiCompilationError, match="has no `grad`"):
        ti.kernel(lambda: x.grad[0])()
    with pytest.raises(RuntimeError, match="needs_grad=True"):
        x.grad[0]


def test_copy_from_is_on_the_tape():
    x, y, loss = (field(each, needs_grad=True) for each in ([3], [0], 0))
    with ti.ad.Tape(loss):
        y.copy_from(x)
        square(y, y)
        add_up(y, loss)
    assert x.grad[0] == 6


def test_tensors_that_require_a_gradient():
    torch = pytest.importorskip("torch")

    @ti.kernel
    def add_squares(a: ti.types.ndarray(), total: ti.types.ndarray()):
        for i in a:
            total[0] += a[i] ** 2

    a, total = torch.arange(3.0, requires_grad=True), torch.zeros(1, requires_grad=True)
    with ti.ad.Tape(total):
        add_squares(a, total)
    assert a.grad.tolist() == [0, 2, 4]
    add_squares.grad(a, total)
    assert a.grad.tolist() == [0, 4, 8]
