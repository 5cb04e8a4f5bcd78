"""Subscripts, attributes and assignment: all that reads or writes memory."""
