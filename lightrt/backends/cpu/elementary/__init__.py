"""numpy's exp, log, tanh, sin, cos and pow, in a form that vectorises. A call of the C library would not.

Each is within two units in the last place and has C's special values. A result depends on its arguments alone, and
never on the width of the vector or on the other lanes, so a loop's body and its tail give the same bits.

A function gets into a kernel in two steps:

1. `calls` writes a call of a function that is only declared, and tells LLVM that it comes in every vector width. The
   optimiser sees one pure instruction, which is quick to compile and which fast math cannot rearrange.
2. After the optimiser has chosen the widths, `merging` joins the calls of an unrolled loop, and `linking` defines the
   variants that are called, for this processor. Since the loop is already vectorised, a definition is free to branch
   when some lane holds an unusual argument.

The formulas are in `exponential`, `logarithm`, `hyperbolic`, `trigonometric` and `power`. They are written with the
values of `lanes`, and `series` derives their coefficients. No usual path looks a lane up in a table, since that is
slow in most vector instruction sets.
"""
