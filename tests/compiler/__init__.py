"""The compiler as a whole: finding a kernel's source, refusals, limits and generated kernels."""
