"""Reverse mode. A *forward sweep* runs the program and saves what the *reverse sweep* will need to run its adjoints.

The reverse sweep never writes the program's own arrays, and reads only those that nothing has overwritten. It computes
again whatever is plain arithmetic, and takes the rest from the tape.

    sweeps.py        walks a body, and writes both sweeps
    adjoints.py      the adjoint of one statement
    shadows.py       where the adjoint of an element is
    nests.py         a loop whose iterations save into rows of their own, and so may stay parallel
    ordering.py      the direction and the order of such a loop's reverse
    gathers.py       turns the scatters in that into gathers
    checkpoints.py   a time loop that saves its state now and then, in place of every step
    gradient.py      puts the sweeps together
"""
