"""How large a kernel may be. Each limit turns a hang, an exhausted memory or an overrun stack into a refusal.

docs/limits.md states them for users.
"""

#: The work of one translation: each expression evaluated, statement emitted and item copied is a step.
MOST_STEPS = 150_000

#: A tuple, list or range is read item by item, up to this many.
MOST_ITEMS = 10_000

#: Plain Python that a Taichi kernel calls has a nest of loops unrolled up to this many turns. Others stay loops.
MOST_PYTHON_TURNS = 256

#: Of helpers inside helpers.
MOST_DEPTH = 32

#: A helper may be inside itself, as `compose(f, compose(g, h))` is, but recursion on data would never end.
MOST_SELF_NESTING = 8

#: Of an integer that is computed from constants.
MOST_CONSTANT_BITS = 1 << 16

#: The kernels that one batch has translated, those of the batches that it launches included.
MOST_CALLEES = 1024

#: What the launcher puts on the stack: a word for each captured value, and each slot of the context.
MOST_LAUNCH_WORDS = 8192

#: What generated code puts there for the launches of a batch, and for its parallel loops.
MOST_FRAME_WORDS = 16_384

#: Testing that arrays do not overlap takes code for each pair. A loop that needs more runs in order.
MOST_OVERLAP_TESTS = 1024

#: On the CPU, a stage inside a serial loop is a second copy of its loop. Any more such loops than this stay serial.
MOST_NESTED_STAGES = 64

#: The passes recurse into expressions, so a longer chain of operations is cut or regrouped.
LONGEST_CHAIN = 32

#: Each item of a captured list that a computed index may assign to takes a branch and a variable.
MOST_ASSIGNED_ITEMS = 64
