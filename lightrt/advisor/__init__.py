"""`lightrt advise`: which functions of an ordinary script would gain from a decorator, and how much.

watching.py   runs beside the script, finds its busy functions, and takes a snapshot of one call of each
snapshots.py  such a call as bytes, with all that it refers to
trial.py      a child process, which compiles one snapshot's function, checks its answer and times it
state.py      what a call can change, to compare it and to put it back
findings.py   chooses the trials, and ranks their results
report.py     the table
"""
