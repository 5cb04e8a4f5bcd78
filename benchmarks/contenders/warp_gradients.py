"""The spring chain under Warp's tape. Its gradients are right only if nothing is overwritten, so a step has a row."""

import numpy as np
import warp as wp

from benchmarks.harness.rounds import Modes
from benchmarks.harness.timing import Statement
from kernels import spring_chain

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"optimization_level": 3})

Row = wp.array(dtype=wp.float64)
DT = wp.constant(wp.float64(spring_chain.DT))


@wp.kernel
def step(k: Row, x: Row, v: Row, new_x: Row, new_v: Row):
    i = wp.tid() + 1
    left, right = x[i] - x[i - 1], x[i + 1] - x[i]
    velocity = v[i] + DT * (k[i] * (right + right * right * right) - k[i - 1] * (left + left * left * left))
    new_v[i] = velocity
    new_x[i] = x[i] + DT * velocity


@wp.kernel
def measure(x: Row, seen: Row, loss: Row):
    i = wp.tid()
    wp.atomic_add(loss, 0, (x[i] - seen[i]) * (x[i] - seen[i]) / wp.float64(x.shape[0]))


def chain(stiffness: np.ndarray, start: np.ndarray, seen: np.ndarray, steps: int) -> dict[str, Modes]:
    """Two peers: the tape, and a graph that has captured it forward and backward."""
    cpu, size = wp.get_device("cpu"), len(start)
    states = np.zeros((2, steps + 1, size))
    states[0, 0] = start
    k, goal, loss, states = (
        wp.array(each, wp.float64, device=cpu, requires_grad=True) for each in (stiffness, seen, np.zeros(1), states)
    )
    x, v = ([states[which, t] for t in range(steps + 1)] for which in range(2))

    def run() -> None:
        # The rows are views, so that one call clears the adjoints of all.
        for each in (loss, k.grad, goal.grad, states.grad):
            each.zero_()
        with wp.Tape() as tape:
            for t in range(steps):
                wp.launch(step, size - 2, [k, x[t], v[t]], [x[t + 1], v[t + 1]], device=cpu)
            wp.launch(measure, size, [x[steps], goal], [loss], device=cpu)
        tape.backward(loss)

    run()
    with wp.ScopedCapture(cpu) as capture:
        run()
    # `run` owns the arrays that the graph points to.
    names = {"run": run, "replay": wp.capture_launch, "graph": capture.graph, "loss": loss.numpy(), "k": k.grad.numpy()}

    def spoil() -> None:
        names["k"].fill(np.nan)  # or each would pass on what the other has left

    return {
        name: {name: Statement(f"{source}\nloss[0], k", names, restore=spoil, consumes_inputs=True)}
        for name, source in {"Warp's tape": "run()", "Warp's graph": "replay(graph)"}.items()
    }
