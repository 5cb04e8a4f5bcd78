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


def test_a_detached_twin_is_a_constant():
    x = tensor(2)
    lr.torch_function(lambda a, b: (a * b)[::-1])(x, x.detach()).sum().backward()
    assert torch.equal(x.grad, x.detach())


def test_arguments_that_it_writes():
    @lr.torch_function
    def step(x, out):
        x *= x
        out[:] = 3 * x

    def both(start):
        x, out = start.clone(), torch.zeros_like(start)
        step(x, out)
        return x, out

    assert torch.autograd.gradcheck(both, (tensor(2),))


def test_what_would_lose_a_gradient_is_refused():
    x = tensor(2)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(rollout(x, x, 1)[1], x, create_graph=True)
    with pytest.raises(TypeError, match="needs gradients"):
        lr.torch_function(lambda a, pair: (a * pair[0]).sum())(x, (x, x))
    with pytest.raises(TypeError, match="real numbers only"):
        lr.torch_function(lambda a: a * 1j)(x)
