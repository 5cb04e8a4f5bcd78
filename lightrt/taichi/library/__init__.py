"""Taichi's functions that are written in the kernel language."""
