"""Writes the body of one function. Every operation is defined on all the reals, and most results are kept small.

The float arrays `a`, `b` and `c` and the indices `k` have one length, `n`. `g` has `n` rows of three.
"""

import textwrap

ARRAYS = ("a", "b", "c")

HELPERS = """\
def softened(x, y):
    if x > 0.4:
        return x * y
    for _ in range(2):
        x = 0.5 * x * y + 0.3
        if x < 0.1:
            return -x
    return x + y

def nudge(array, at, by):
    old = array[at]
    array[at] = math.sin(old * by)
    return old

def root(x):
    guess = 1.0
    while abs(guess * guess - (1 + x * x)) > 1e-13 * (1 + x * x):
        guess = (guess + (1 + x * x) / guess) / 2
    return guess

def blended(x, y):
    return 0.5 * x + np.sin(y)
"""

_SMOOTH = (
    "math.sin({0})", "math.tanh({0})", "math.atan({0})", "math.sqrt(1.5 + {0} ** 2)", "math.exp(-{0} ** 2)",
    "math.log(2 + {0} ** 2)", "(-{0})", "({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} * {1})", "({0} * {0})",
    "({0} / (2 + {1} ** 2))", "(0.6 * {0} + {1})",
)  # fmt: skip
_OF_NUMBERS = ("abs({0})", "max({0}, {1})", "min({0}, {1})", "({0} if {1} > 0.1 else {2})")
_OF_ARRAYS = ("np.abs({0})", "np.maximum({0}, {1})", "np.where({1} > 0.1, {0}, {2})", "np.clip({0}, -0.5, 0.6)")
_ELSEWHERE = ("i", "i", "i", "i - 1", "(i + 1) % n", "n - 1 - i", "i // 2", "0", "k[i]")
_ROWS = ("{0}", "{0}", "{0}", "{0}[::-1]", "{0}[k]")
_PARTS = ("[1:]", "[:-1]", "[:0:-1]")
_REDUCED = ("{0}.sum() / n", "{0}.mean()", "{0}.max()", "{0}.min()", "np.tanh({0}).prod()", "np.sum({0} * {1}) / n")


def indented(lines):
    return textwrap.indent("\n".join(lines), "    ").splitlines()


class Writer:
    def __init__(self, rng, features, is_kernel, size):
        """`size` is the depth of an expression, and the most outermost statements in a row."""
        self.rng, self.features, self.is_kernel, self.size = rng, features, is_kernel, size
        self.numbers = ["w", "s"]
        self.written = None  # in a declared loop, the array that it writes, and how it may read that
        self.serial = 0
        self.keeps_a_float = self.is_quadratic = False

    def pick(self, **options):
        """Each option is a list, and is open if the program has the feature of that name."""
        open_ = [each for name, some in options.items() if name in (*self.features, "always") for each in some]
        return self.rng.choice(open_)

    def fresh(self, letter):
        self.serial += 1
        return f"{letter}{self.serial}"

    def array(self):
        return self.rng.choice(ARRAYS)

    # Numbers

    def element(self, index):
        array = self.array()
        if self.written and array == self.written[0]:
            return self.written[1]
        if "grid" in self.features and self.rng.random() < 0.3:
            return f"g[{self.index(index)}, {self.rng.randrange(3)}]"
        return f"{array}[{self.index(index)}]"

    def index(self, index):
        return self.rng.choice(_ELSEWHERE).replace("i", index) if index else self.rng.choice(["0", "-1", "n // 2"])

    def number(self, index, depth=None):
        rng, depth = self.rng, min(self.size, 2) if depth is None else depth
        if not depth or rng.random() < 0.15:
            return self.pick(
                always=[self.element(index)] * 5 + [rng.choice(self.numbers), self.numbers[-1]],
                random=["lr.random()", "lr.randn()"],
                generator=["box.rng.random()", "box.rng.normal(w, 0.5)"] * (not self.written),
                state=["box.t", f"box.x[{index or 0}]"],
            )
        form = self.pick(always=_SMOOTH + _OF_NUMBERS, helpers=["softened({0}, {1})", "root({0})"] * 3)
        return form.format(*(self.number(index, depth - 1) for _ in range(3)))

    def small(self, index):
        return self.rng.choice(["math.sin({})", "math.tanh({})", "0.4 * {}"]).format(self.number(index))

    def condition(self, index):
        on_index = [f"{index} % 2 == 0", f"{index} > 1"] if index else ["n % 2 == 0"]
        return self.rng.choice([*on_index, *(f"{self.number(index, 0)} {x}" for x in ("> 0.2", "< -0.3", "< 0.5"))])

    # Statements on numbers

    def block(self, index, depth, most=2):
        known = len(self.numbers)
        lines = [line for _ in range(self.rng.randint(1, most)) for line in self.statement(index, depth)]
        del self.numbers[known:]
        return indented(lines)

    def statement(self, index, depth):
        nests, in_order = depth > 0, not self.written
        return self.pick(
            always=[self.store, self.store, self.local, self.reduction, *[self.branch] * nests],
            carries=[self.carry] * 2 * in_order,
            jumps=[self.jump] * 3 * bool(index),
            inner_loops=[self.inner_for, self.inner_while] * 2 * nests,
            scatters=[self.scatter] * 3 * in_order,
            vectors=[self.vectors] * 3,
            scratch=[self.scratch] * 3,
            helpers=[self.call] * in_order,
        )(index, depth - 1)

    def store(self, index, _):
        if self.written:
            array, own = self.written
            if own == "w":
                return [f"{array}[{self.index(index)}] {self.rng.choice(['+=', '-='])} {self.small(index)}"]
            target = own
        else:
            target = self.pick(
                always=[f"{self.array()}[{self.rng.choice([index or '0', self.index(index)])}]"] * 2,
                grid=[f"g[{self.index(index)}, {self.rng.randrange(3)}]"],
            )
        return [f"{target} {self.rng.choice(['=', '=', '+=', '-=', '*='])} {self.small(index)}"]

    def local(self, index, _):
        name = self.fresh("t")
        lines = [f"{name} = {self.number(index)}"]
        self.numbers.append(name)
        return lines + self.store(index, 0)

    def reduction(self, index, _):
        term = self.number(index)
        if self.written:
            return [f"s += {term} / n"]
        forms = ["s += {} / n", "s -= 0.1 * math.sin({})", "s *= 1 + math.sin({}) / n", "s = max(s, {})"]
        return [self.rng.choice([*forms, "s = min({}, s)"]).format(term)]

    def carry(self, index, _):
        name = self.rng.choice([each for each in self.numbers if "." not in each and "[" not in each])
        return [f"{name} = 0.5 * {name} + {self.small(index)}"]

    def branch(self, index, depth):
        lines = [f"if {self.condition(index)}:", *self.block(index, depth)]
        return lines + (["else:", *self.block(index, depth, 1)] if self.rng.random() < 0.4 else [])

    def jump(self, index, _):
        jumps = ["continue"] if self.written else ["continue", "break", "break", f"return s + {self.number(index, 1)}"]
        return [f"if {self.condition(index)}:", f"    {self.rng.choice(jumps)}", *self.store(index, 0)]

    def inner_for(self, index, depth):
        name = self.fresh("j")
        bounds = self.rng.choice(["min(n, 3)", "min(n, 3)", f"{index or 'n // 2'} % 3", "n", f"{index or 0}, n"])
        self.is_quadratic |= bounds.endswith("n")
        return [f"for {name} in range({bounds}):", *self.block(name, depth)]

    def inner_while(self, index, depth):
        name, total = self.fresh("j"), self.fresh("t")
        lines = [f"{name}, {total} = -1, {self.number(index, 0)}", f"while {name} < min(n, 4) - 1 and {total} < 1.2:"]
        self.numbers.append(total)
        step = [f"{name} += 1", f"{total} = 0.8 * {total} + {self.small(index)}"]
        return lines + indented(step) + self.block(name, depth, 1)

    def scatter(self, index, _):
        target, term = f"{self.array()}[k[{index or 0}]]", self.small(index)
        atomic = f"lr.atomic_{self.rng.choice(['add', 'sub', 'mul', 'min', 'max'])}({target}, {term})"
        return [self.rng.choice([f"{target} += {term}", f"{target} += {term}", atomic, f"s += 0.1 * {atomic} / n"])]

    def vectors(self, index, _):
        v, items = self.fresh("v"), ", ".join(self.number(index, self.rng.randrange(2)) for _ in range(2))
        change = self.rng.choice([
            f"{v}[k[{index or 0}] % 2] *= {self.number(index, 0)}",
            f"{v} = {v}.normalized(0.5)",
            f"{v} = {v}.outer_product({v}.yx) @ {v} / (1 + {v}.norm_sqr())",
            f"{v} = (lr.Matrix.identity(float, 2) + {v}.outer_product({v})).inverse() @ {v}",
        ])  # fmt: skip
        self.numbers.append(self.rng.choice([f"{v}.x", f"{v}.sum()", f"{v}[k[{index or 0}] % 2]"]))
        return [f"{v} = lr.Vector([{items}])", change, *self.store(index, 0)]

    def scratch(self, index, _):
        name, at = self.fresh("u"), f"k[{index or 0}] % 2"
        lines = [
            f"{name} = np.full({self.rng.choice(['2', f'2 + {at}'])}, {self.number(index, 0)})",
            f"{name}[{at}] *= {self.small(index)}",
        ]
        self.numbers.append(self.rng.choice([f"{name}[0]", f"({name} * {name}).sum()"]))
        return lines + self.store(index, 0)

    def call(self, index, _):
        return [f"s += nudge({self.array()}, {self.index(index)}, {self.number(index, 1)}) / n"]

    # Array code

    def row(self, depth, part=False):
        """Of length n, or of n - 1 if it is a `part`."""
        rng = self.rng
        if not depth or rng.random() < 0.15:
            row = self.pick(
                always=[rng.choice(_ROWS).format(self.array())] * 5,
                grid=["g[:, 1]", "g.sum(axis=1)", "g.max(axis=1)", f"(g * {self.array()}[:, None]).mean(axis=1)"],
                generator=["box.rng.normal(0, 0.5, n).astype(a.dtype)"],
                state=["box.x"],
            )
            return row + rng.choice(_PARTS) * part
        smooth = [each.replace("math.atan", "np.arctan").replace("math.", "np.") for each in _SMOOTH]
        others = ["(w * {0})", "(s * {0})", "(np.cumsum({0}) / n)", "{0}.copy()"]
        form = self.pick(always=[*smooth, *_OF_ARRAYS, *others], helpers=["blended({0}, {1})"] * 4)
        return form.format(*(self.row(depth - 1, part) for _ in range(3)))

    def array_statement(self, _):
        rng, array = self.rng, self.array()
        row, part = f"np.tanh({self.row(1)})", f"np.sin({self.row(1, part=True)})"
        return self.pick(
            always=[
                [f"{array}[:] = {row}"],
                [f"{array} {rng.choice(['+=', '-=', '*='])} {row}"],
                [f"{array}{rng.choice(_PARTS)} {rng.choice(['=', '+='])} {part}"],
                [f"{array} = 0.5 * {self.row(min(self.size, 2))}"],
                [f"{array} = {array} * 0.5 + {row}"],
                [f"d = {self.row(1)}", f"{array}[:] = np.sin(d)", f"d *= {self.row(0)}", "s += d.mean()"],
                [f"s = 0.5 * s + {rng.choice(_REDUCED).format(self.row(1), self.row(0))}"],
                [f"{array}[{self.row(0)} > 0.3] = s"],
            ],
            grid=[[f"g[:, {rng.randrange(3)}] = {row}"], [f"g *= {row}[:, None]"], ["g[:] = np.sin(g[::-1, ::-1])"]],
        )

    # Outermost statements

    def loop(self, _):
        bounds = self.rng.choice(["n", "n", "n", "1, n", "n - 1, -1, -1", "0, n, 2"])
        return [f"for i in range({bounds}):", *self.block("i", 1)]

    def declared_loop(self, _):
        """It writes its own element of one array, or else scatters into one that it does not read."""
        array, outer = self.array(), self.numbers
        self.written = array, self.pick(always=[f"{array}[i]"] * 2, scatters=["w"] * 4)
        self.numbers = ["w"]
        body = self.block("i", 1)
        self.written, self.numbers = None, outer
        return [f"for i in {array}:" if self.is_kernel and "[i]" in "".join(body) else "for i in lr.ndrange(n):", *body]

    def grid_loop(self, _):
        value = f"math.sin(g[i, j] * {self.number('i', 1)})"
        line = self.rng.choice([f"g[i, j] = {value}", f"{self.array()}[i] += 0.3 * {value}", f"g[i, j - 1] -= {value}"])
        return ["for i in range(n):", "    for j in range(3):", f"        {line}"]

    def rebinding(self, _):
        x, y, z = self.rng.sample(ARRAYS, 3)
        swaps = [f"{x}, {y} = {y}, {x}", f"{x}, {y}, {z} = {y}, {z}, {x}", f"{x} = {x}[::-1]", f"{x} = {x}.copy()"]
        aliases = [f"{x} = {y}", f"{x} = {y}[::-1]", f"{x} = {y} if {self.condition(None)} else {z}"]
        return [self.pick(always=swaps, aliasing=aliases)]

    def assignment_to_state(self, _):
        lines = ["box.count += 1", f"box.x = np.sin({self.row(1)})", f"box.x[:] = np.sin({self.row(1)})"]
        line = self.rng.choice([*lines, f"box.t = {self.small(None)}"])
        self.keeps_a_float |= line.startswith("box.t")
        return [line]

    def outer_branch(self, depth):
        return [f"if {self.condition(None)}:", *indented(self.outer(depth - 1))]

    def outer(self, depth=1):
        may_declare = self.is_kernel and "aliasing" not in self.features
        known = len(self.numbers)
        lines = self.pick(
            always=[self.loop, self.loop, self.loop, *[self.declared_loop] * 2 * may_declare],
            arrays=[self.array_statement] * 8,
            grid=[self.grid_loop] * 2,
            state=[self.assignment_to_state] * 3,
            jumps=[self.outer_branch] * depth,
            carries=[lambda _: self.statement(None, 0)],
        )(depth)
        del self.numbers[known:]
        return lines + (self.rebinding(0) if "rebinding" in self.features and self.rng.random() < 0.6 else [])

    def in_time(self, lines):
        """Repeats these lines `steps` times, or until a jump."""
        leave = f"if s {self.rng.choice(['> 0.9', '< 0.1'])}:"
        jumps = [[leave, f"    {jump}"] for jump in ("break", "continue", "return s")]
        lines = indented(lines + self.pick(always=[[], []], jumps=jumps))
        if self.rng.random() < 0.7:
            return ["for _ in range(steps):", *lines]
        return ["step = 0", "while step < steps:", "    step += 1", *lines]

    def result(self):
        """It weighs the arrays unevenly, so that an adjoint in the wrong place shows."""
        x, y, z = self.rng.sample(ARRAYS, 3)
        term = self.rng.choice([f"{x}[i] * {y}[i] + {z}[i]", f"{x}[i] - 0.7 * {y}[i] + 0.3 * {z}[i]"])
        term += " + g[i, i % 3]" * ("grid" in self.features) + " + box.x[i]" * ("state" in self.features)
        return ["for i in range(n):", f"    s += ({term}) * (1 + i % 3) / n", "return s"]
