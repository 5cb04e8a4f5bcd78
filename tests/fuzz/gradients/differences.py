"""Finite differences, and how near to them a gradient must be.

The function is run at one and two steps to each side. The three points on the left give one slope, and those on the
right another. Where these differ there is a kink, a jump or too much curvature, and the derivative is left out. That is
decided from the plain function alone. Tolerances are shares of the largest of 1, the value and any derivative.
"""

import numpy as np

STEP = 2.0**-18
KINK = 1e-7
TOLERANCE = 1e-6


def slopes(function, value, inputs):
    """The derivative of `function()` by each element of the array `inputs`, or NaN at a kink."""
    found = np.empty(inputs.shape)
    for at in np.ndindex(inputs.shape):
        original, rises = inputs[at], []
        for steps in (-2, -1, 1, 2):
            inputs[at] = original + steps * STEP
            rises.append((function() - value) / STEP)
        inputs[at] = original
        far_left, left, right, far_right = rises
        slope = (8 * (right - left) - (far_right - far_left)) / 12
        gap = abs((4 * right - far_right) - (far_left - 4 * left)) / 2
        found[at] = slope if gap <= KINK * max(1, abs(value)) else np.nan
    return found
