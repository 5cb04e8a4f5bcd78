"""numpy's operations on whole arrays. Start reading at dispatch.py, and then at loops.py.

Each operation is written out as numpy would run it: one loop, into a new array. That is plainly right, and plainly
slow. passes/arraycode/fusion.py then puts the loops together and removes the arrays between them.
"""
