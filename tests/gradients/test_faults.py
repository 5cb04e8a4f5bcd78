"""Small programs that each stand for a kind of fault that generated ones have shown."""

import lightrt as lr
from tests.gradients.differences import assert_close, numbers


def test_a_loops_local_leaves_no_adjoint_to_earlier_code():
    """Both sweeps of a gradient use one variable for a value that goes through the tape."""

    @lr.kernel
    def square_first(a):
        for i in range(len(a)):
            a[i] = a[i] * a[i]
            if a[i] > 0:
                break
        return a[0]

    def slope(a):
        return lr.grad(square_first)(a)[0]

    assert_close(lr.grad(slope)(numbers(2)), [2, 0])
