"""`lr.torch_function`."""

import numpy as np
import pytest

import lightrt as lr

torch = pytest.importorskip("torch")


@lr.torch_function
def rollout(start, gain, steps):
    x = start.copy()
    for _ in range(steps):
        x += 0.1 * np.sin(gain * np.roll(x, 1))
    return x, (x * x).sum()


def tensor(*shape):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(len(shape))).requires_grad_()


def test_gradcheck():
    assert torch.autograd.gradcheck(lambda a, b: rollout(a, b, steps=3), (tensor(4), tensor(4)))


def test_one_tensor_twice_and_an_expanded_one():
    assert torch.autograd.gradcheck(lambda a: rollout(a, a, 3), (tensor(4),))
    assert torch.autograd.gradcheck(lambda a, b: rollout(a, b.expand(4), 3), (tensor(4), tensor(1)))


def test_writing_what_requires_a_gradient_is_refused():
    @lr.torch_function
    def halve(x):
        x *= 0.5
        return x.sum()

    with pytest.raises(RuntimeError, match="requires a gradient"):
        halve(tensor(2))
