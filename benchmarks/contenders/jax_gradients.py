"""The spring chain in JAX: `jit` of `value_and_grad` of `scan`."""

from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.contenders import jax_programs  # noqa: F401  (for its settings)
from benchmarks.harness.rounds import Modes
from benchmarks.harness.timing import Statement
from kernels.spring_chain import DT


class Call(Statement):
    def outcome(self) -> tuple[Any, Any]:
        """As numpy's arrays, since JAX's own would be unpickled as float32."""
        return jax.device_get(super().outcome())


def chain(stiffness: np.ndarray, start: np.ndarray, seen: np.ndarray, steps: int) -> Modes:
    """With `checkpoint`, a step saves only its state and computes the rest again, which can be faster."""

    def contender(unroll: int, checkpoint: bool) -> Statement:
        def mismatch(k: Array, start: Array, seen: Array) -> Array:
            def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
                x, v = state
                stretch = jnp.diff(jnp.pad(x, 1))
                v += DT * jnp.diff(k * (stretch + stretch**3))
                return (x + DT * v, v), None

            body, x = jax.checkpoint(step, prevent_cse=False) if checkpoint else step, start[1:-1]
            (x, _), _ = lax.scan(body, (x, jnp.zeros_like(x)), length=steps, unroll=unroll)
            return jnp.mean((jnp.pad(x, 1) - seen) ** 2)

        kernel = jax.jit(jax.value_and_grad(mismatch))
        names = {"kernel": kernel, "wait": jax.block_until_ready}
        inputs = {"k": jnp.asarray(stiffness), "start": jnp.asarray(start), "seen": jnp.asarray(seen)}
        return Call("wait(kernel(k, start, seen))", names | inputs)

    return {
        f"JAX scan, unroll {unroll}{', checkpoint' * checkpoint}": contender(unroll, checkpoint)
        for unroll, checkpoint in product((1, 2, 4, 10), (False, True))
    }
