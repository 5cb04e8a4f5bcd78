"""Generates programs, and checks their gradients. `python -m tests.fuzz.gradients` runs at length.

A seed decides a program (`program.py`): its statements (`grammar.py`, `statements.py`) and its data (`data.py`).
`trial.py` takes the gradient in every way that lightrt has, and compares the ways with each other and with finite
differences of the plain function (`differences.py`).
"""
