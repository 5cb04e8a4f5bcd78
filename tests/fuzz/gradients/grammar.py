"""Writes the body of one function: its array code, and its outermost statements."""

from .statements import ARRAYS, SMOOTH, Statements, indented

_OF_ARRAYS = ("np.abs({0})", "np.maximum({0}, {1})", "np.where({1} > 0.1, {0}, {2})", "np.clip({0}, -0.5, 0.6)")
_ROWS = ("{0}", "{0}", "{0}", "{0}[::-1]", "{0}[k]")
_PARTS = ("[1:]", "[:-1]", "[:0:-1]")
_REDUCED = ("{0}.sum() / n", "{0}.mean()", "{0}.max()", "{0}.min()", "np.tanh({0}).prod()", "np.sum({0} * {1}) / n")
_REARRANGED = (
    "np.roll({0}, 1)", "np.sort({0})", "np.concatenate(({0}[1:], {0}[:1]))", "np.flip({0})", "np.exp(1j * {0}).real",
    "np.abs(2 + np.tanh({0}) + 1j * {1})", "np.stack(({0}, {1})).max(axis=0)", "np.full_like({0}, s)",
)  # fmt: skip
_OTHERWISE_REDUCED = (
    "{0} @ {1} / n",
    "np.linalg.norm({0}) / n",
    "{0}.var()",
    "a[{0} > 0].sum() / n",
    "b[{0}.argmax()]",
)


class Writer(Statements):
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
        smooth = [each.replace("math.atan", "np.arctan").replace("math.", "np.") for each in SMOOTH]
        others = ["(w * {0})", "(s * {0})", "(np.cumsum({0}) / n)", "{0}.copy()"]
        form = self.pick(
            always=[*smooth, *_OF_ARRAYS, *others],
            helpers=["blended({0}, {1})"] * 4,
            library=_REARRANGED * 3 * (not part),
        )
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
            library=[[f"s = 0.5 * s + {each.format(self.row(1), self.row(0))}"] for each in _OTHERWISE_REDUCED],
            scatters=[[f"np.add.at({array}, k, {row})"], [f"{array}[k] = {row}"]],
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
        if "aliasing" not in self.features and line.startswith("g[i, j] ") and line.count("g[") == 2:
            return ["for i, j in lr.ndrange(n, 3):", f"    {line}"]
        return ["for i in range(n):", "    for j in range(3):", f"        {line}"]

    def loop_over_values(self, _):
        name = self.fresh("t")
        self.numbers.append(name)
        return [f"for i, {name} in enumerate({self.array()}{self.rng.choice(['', '[::-1]'])}):", *self.block("i", 1)]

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
            always=[self.loop, self.loop, self.loop, self.loop_over_values, *[self.declared_loop] * 2 * may_declare],
            arrays=[self.array_statement] * 8,
            library=[self.array_statement] * 4,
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
        step = self.fresh("step")
        return [f"{step} = 0", f"while {step} < steps:", f"    {step} += 1", *lines]

    def result(self):
        """It weighs the arrays unevenly, so that an adjoint in the wrong place shows."""
        x, y, z = self.rng.sample(ARRAYS, 3)
        term = self.rng.choice([f"{x}[i] * {y}[i] + {z}[i]", f"{x}[i] - 0.7 * {y}[i] + 0.3 * {z}[i]"])
        term += " + g[i, i % 3]" * ("grid" in self.features) + " + box.x[i]" * ("state" in self.features)
        return ["for i in range(n):", f"    s += ({term}) * (1 + i % 3) / n", "return s"]
