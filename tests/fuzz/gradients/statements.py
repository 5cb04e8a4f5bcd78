"""Writes expressions and statements on single numbers. Every operation is defined on all the reals.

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
    while abs(guess * guess - (1 + x * x)) > 1e-5 * (1 + x * x):
        guess = (guess + (1 + x * x) / guess) / 2
    return guess

def blended(x, y):
    return 0.5 * x + np.sin(y)
"""

SMOOTH = (
    "math.sin({0})", "math.tanh({0})", "math.atan({0})", "math.sqrt(1.5 + {0} ** 2)", "math.exp(-{0} ** 2)",
    "math.log(2 + {0} ** 2)", "(-{0})", "({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} * {1})", "({0} * {0})",
    "({0} / (2 + {1} ** 2))", "(0.6 * {0} + {1})",
)  # fmt: skip
_OF_NUMBERS = ("abs({0})", "max({0}, {1})", "min({0}, {1})", "({0} if {1} > 0.1 else {2})")
_RARER = (
    "math.hypot({0}, 2 + math.sin({1}))", "math.atan2({0}, 1 + {1} ** 2)", "(1.5 + math.sin({0})) ** math.cos({1})",
    "({0} % 0.7)", "({0} - math.floor({0}))", "math.erf({0})", "(complex({0}, {1}) / complex(2, {2})).imag",
)  # fmt: skip
_ELSEWHERE = ("i", "i", "i", "i - 1", "(i + 1) % n", "n - 1 - i", "i // 2", "0", "k[i]")


def indented(lines):
    return textwrap.indent("\n".join(lines), "    ").splitlines()


class Statements:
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
        form = self.pick(always=SMOOTH + _OF_NUMBERS, helpers=["softened({0}, {1})", "root({0})"] * 3, library=_RARER)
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
            views=[self.view] * 4 * in_order,
            indices=[self.new_index] * 2 * in_order,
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
        lines = [f"for {name} in range({bounds}):", *self.block(name, depth)]
        return lines + (["else:", *self.block(index, 0, 1)] if self.rng.random() < 0.15 else [])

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

    def view(self, index, _):
        """It is never empty."""
        name, at, (x, y) = self.fresh("p"), self.index(index), self.rng.sample(ARRAYS, 2)
        either = f"{x} if {self.condition(index)} else {self.rng.choice([y, f'{y}[::-1]', f'np.sin({y}[:2])'])}"
        view = self.pick(always=[either, f"{x}[{at}:][:3]", f"{x}[{at}::-2][:2]"], grid=[f"g[{at}]"] * 2)
        changes = [f"{name}[-1] = {{}}", f"{name}[0] *= {{}}", f"{name}[:2] *= {{}}", f"{y}[{at}] = {name}[0] * {{}}"]
        lines = [f"{name} = {view}", self.rng.choice(changes).format(self.small(index))]
        self.numbers.append(self.rng.choice([f"{name}[0]", f"{name}[:3].sum()"]))
        return lines + self.store(index, 0)

    def new_index(self, index, _):
        at = self.index(index)
        lines = [f"k[{at}] = (k[{at}] + 1) % n", f"k[{at}] = int(abs({self.number(index, 0)}) * 3) % n"]
        counted = f"{self.array()}[(lr.atomic_max(k[{at}], n // 2) + 1) % n] *= {self.small(index)}"
        return [self.rng.choice([*lines, counted]), f"{self.array()}[k[{at}]] *= {self.small(index)}"]

    def call(self, index, _):
        return [f"s += nudge({self.array()}, {self.index(index)}, {self.number(index, 1)}) / n"]
