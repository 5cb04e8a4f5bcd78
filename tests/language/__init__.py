"""Vectors and matrices, in kernels and in plain Python."""
