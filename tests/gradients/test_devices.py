"""What reaches a device's memory from Python, around the launches: seeds, results and Taichi's fields."""

import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti

from ..conftest import Cpu


@lr.kernel
def square(x, y):
    for i in x:
        y[i] = x[i] * x[i]


def test_a_tape_takes_seeds_and_strided_views_and_may_be_asked_while_it_is_open(device):
    x, y = device.array([1.0, 2.0, 3.0, 4.0])[::-2], device.zeros(2)
    with lr.Tape() as tape:
        square(x, y)
        weighted = tape.gradient(y, x, seed=device.array([1.0, 10.0]))
        square(y, y)
    assert device.host(weighted).tolist() == [8, 40]
    assert device.host(tape.gradient(y, x, seed=0.5)).tolist() == [128, 16]


@pytest.fixture
def fields(device):
    ti.init(ti.cpu if isinstance(device, Cpu) else ti.cuda, enable_fallback=False)
    x, loss = (ti.field(float, shape, needs_grad=True, needs_dual=True) for shape in (3, ()))
    x.from_numpy(np.array([1, 2, 3]))

    @ti.kernel
    def cubes():
        for i in x:
            loss[None] += x[i] ** 3

    yield x, loss, cubes
    ti.reset()


def test_taichis_tape(fields):
    x, loss, cubes = fields
    for _ in range(2):
        with ti.ad.Tape(loss):
            cubes()
    assert (loss[None], x.grad.to_numpy().tolist()) == (36, [3, 12, 27])


def test_taichis_adjoint_kernel(fields):
    x, loss, cubes = fields
    loss.grad[None] = 2
    cubes.grad()
    assert (loss[None], x.grad.to_numpy().tolist()) == (0, [6, 24, 54])


def test_taichis_forward_mode(fields):
    x, loss, cubes = fields
    with ti.ad.FwdMode(loss, x, seed=[1, 0, 10]):
        cubes()
    assert (loss[None], loss.dual[None]) == (36, 273)
