"""numba's pipeline with the checks that it leaves out, for a plain function that lightrt hands to it."""
