"""Automatic differentiation, from IR to IR. What comes out is ordinary IR, so every pass and back end takes it, and
it can be differentiated again.

    inlining.py      puts a launch, with all that it launches, into one body
    structuring.py   leaves that body no jump but a loop's own exit
    memory.py        finds which array or allocation each pointer leads into
    activity.py      finds what needs a derivative, and refuses what has none
    region.py        does the three above, and holds the result for either mode
    rules.py         the partial derivatives of each operation

    forward.py       forward mode: a tangent beside each statement
    jacobian.py      forward mode once for each input
    reverse/         reverse mode

Every array with a derivative has a *shadow*: memory of the same layout, which holds its tangents or its adjoints.
Arrays that overlap have shadows that overlap in the same way, so aliasing needs no rule of its own.
"""
