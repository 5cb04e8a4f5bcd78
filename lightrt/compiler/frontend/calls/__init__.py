"""Calls of helpers, of library functions, of njit functions and of kernels. Start reading at resolution.py."""
