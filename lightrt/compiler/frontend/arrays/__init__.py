"""Subscripts, attributes and iteration: all that reaches single elements of arrays, or views of them."""
