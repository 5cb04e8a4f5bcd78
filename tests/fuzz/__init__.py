"""Generates kernels from the whole language, and compares every way of running them. `make fuzz` runs it at length.

A seed decides a program (`program.py`): its data (`memory.py`, `captured.py`), a kernel (`expressions.py`,
`statements.py`, `kernel.py`), its other spelling (`respelling.py`) and a batch that launches it (`batch.py`). `ways.py`
runs and compares them.
"""
