"""Defines the variants that an optimised module calls, and links them into it."""

import functools
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from lightrt.backends.cpu.assembly import Module
from lightrt.backends.cpu.elementary import calls, exponential, hyperbolic, logarithm, merging, power, trigonometric
from lightrt.backends.cpu.elementary.calls import Variant
from lightrt.backends.cpu.elementary.lanes import Lanes, Processor, Table, Writer

_FORMULAS: dict[str, Callable[..., Lanes]] = {
    "exp": exponential.exp,
    "exp_without_subnormals": exponential.exp_without_subnormals,
    "log": logarithm.log,
    "log_of_any": logarithm.log_of_any,
    "tanh": hyperbolic.tanh,
    "pow": power.pow,
    "pow_of_any": power.pow_of_any,
    **{name: functools.partial(trigonometric.sin_or_cos, name) for name in ("sin", "cos")},
    **{f"{name}_of_huge": functools.partial(trigonometric.of_huge, name) for name in ("sin", "cos")},
}

#: Inlining keeps a loop's constants and variables in registers, but each copy takes time to compile. A module may
#: grow by this many lines of LLVM assembly.
_INLINING_BUDGET = 1500

#: So many chains of instructions keep the arithmetic units busy, and more would not fit in the registers.
_REGISTERS_TO_A_CALL = 4

_PROBE = """
define <8 x double> @probe(<8 x double> %x) {
  %y = call <8 x double> @llvm.fma.v8f64(<8 x double> %x, <8 x double> %x, <8 x double> %x)
  ret <8 x double> %y
}
"""


def completed(optimized: Any, machine: Any) -> Any:
    """A new module. Both are llvmlite's, and `machine` is the target machine that will compile it."""
    processor = _processor_of(machine)
    text = merging.merge_calls(str(optimized), _REGISTERS_TO_A_CALL * processor.register_bits)
    module, called = llvm.parse_assembly(text), calls.count_in(text)
    module.name = optimized.name
    inlined = _worth_inlining(called, processor)
    pending, defined = list(called), set()
    while pending:
        if (variant := pending.pop()) not in defined:
            defined.add(variant)
            source = _definition(variant, processor, variant in inlined)
            pending += calls.count_in(source)  # its slow path
            definition = llvm.parse_assembly(source)
            definition.triple, definition.data_layout = module.triple, module.data_layout
            module.link_in(definition)
    for variant in defined - inlined:
        module.get_function(variant.symbol).linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


@functools.cache
def _processor_of(machine: Any) -> Processor:
    """From the code that LLVM makes of a fused multiply-add, since numba's settings may name only a model."""
    assembly = machine.emit_assembly(llvm.parse_assembly(_PROBE))
    return Processor(has_fma=not re.search(r"\b_?fma\b", assembly), has_avx512="%zmm" in assembly)


def _worth_inlining(called: Counter[Variant], processor: Processor) -> set[Variant]:
    """The widest come first, because the narrower ones mostly serve the ends of their loops."""
    chosen, budget = set(), _INLINING_BUDGET
    for variant in sorted(called, key=lambda each: -each.bits):
        growth = called[variant] * _definition(variant, processor, inline=True).count("\n%")
        if growth <= budget:
            chosen.add(variant)
            budget -= growth
    return chosen


@functools.cache
def _definition(variant: Variant, processor: Processor, inline: bool) -> str:
    """A module of its own. The linkage of one that is inlined tells LLVM to emit no copy of it."""
    module, signature = Module(), variant.signature
    header = f"define available_externally {signature} alwaysinline" if inline else f"define {signature}"
    out = module.add_function(f"@{variant.symbol}", header)
    writer = Writer(out, Table(out), variant.width, processor)
    result = _FORMULAS[variant.name](*(Lanes(writer, variant.type, name) for name in variant.parameters))
    out.end_block(f"ret {result}")
    return str(module)
