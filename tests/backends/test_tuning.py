"""What the back end asks of LLVM for fields of vectors."""

import platform

import numpy as np
import pytest

import lightrt as lr

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86's code")


def test_the_components_of_a_small_vector_are_computed_together():
    @lr.kernel(fast_math=True, check_bounds=False)
    def blend(state, flux, chosen):
        for i in chosen:
            state[chosen[i]] = state[chosen[i]] * 0.5 + flux[i] - flux[i + 1]

    state, flux = (lr.Vector.field(4, lr.f32, 9) for _ in range(2))
    state.fill(2)
    flux.from_numpy(np.arange(36.0).reshape(9, 4) ** 2)
    blend(state, flux, np.array([3]))
    assert state.to_numpy()[3].tolist() == [-15, -23, -31, -39]
    assert "store <4 x float>" in blend.inspect_code()


def test_code_for_amds_processors_has_no_gathers_or_scatters(run_script):
    """It is compiled for such a processor, and never run."""
    found = run_script(
        """
        from lightrt.backends.cpu import jit
        from lightrt.backends.cpu.unit import lower
        from lightrt.compiler.pipeline import optimize

        @lr.kernel(fast_math=True, check_bounds=False)
        def roots(x, y):
            for i in range(len(x)):
                y[16 * i] = math.sqrt(x[i]) / (x[i] + 2)

        program, _ = optimize(roots._specializer.program_for({"x": np.ones(4, "f4"), "y": np.ones(64, "f4")}))
        text = jit.listing(lower(program), None, assembly=True)
        print("vsqrtps" in text, "vscatter" in text or "vgather" in text)
        """,
        NUMBA_CPU_NAME="znver4",
        NUMBA_CPU_FEATURES="",
    )
    assert found == "True False"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementary_functions_of_packed_components_are_right(dtype):
    @lr.kernel(fast_math=True, check_bounds=False)
    def shade(x, y, chosen):
        for i in chosen:
            y[chosen[i]] = np.exp(x[i]) + np.sin(x[i]) * np.log(x[i]) + x[i] ** x[i]

    x, y = (lr.Vector.field(4, dtype, 5) for _ in range(2))
    x.from_numpy(values := np.linspace(0.5, 3, 20).reshape(5, 4))
    shade(x, y, np.arange(5))
    np.testing.assert_allclose(y.to_numpy(), np.exp(values) + np.sin(values) * np.log(values) + values**values, 1e-5)
