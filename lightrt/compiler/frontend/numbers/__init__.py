"""Arithmetic and comparisons, on numbers and on small vectors of them."""
