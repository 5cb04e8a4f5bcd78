"""Generates numpy programs, and compares `lr.kernel` of each with numpy. `python -m tests.fuzz.arrays` runs at length.

A seed decides a program (`program.py`): its parameters and data sets (`data.py`), and its source (`expressions.py`,
`operations.py`, `statements.py`). Every piece is run in numpy as it is written, on two data sets of different extents,
and is dropped if either fails. Errors come from the other data sets, and from a last statement that is wrong for any.

`reference.py` says what a launch must give. It runs the program in plain numpy, and again with each operation watched
(`watching.py`), to leave out what has no single meaning (`scope.py`) and to learn how far rounding can move each number
(`rounding.py`). `trial.py` launches the kernel and compares, and `shrinking.py` makes a faulty program smaller.
"""
