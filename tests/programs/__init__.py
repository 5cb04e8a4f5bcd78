"""Whole programs: those of kernels/."""
