"""Turns a stencil's scatter into gathers."""

from lightrt.compiler import ir
from lightrt.compiler.autodiff.reverse.ordering import reverse_loop
from lightrt.compiler.ir import Body


def gathered(loop: ir.For, body: Body, carries_adjoints: bool, no_memory: ir.Site) -> Body:
    return (reverse_loop(loop, body, carries_adjoints),)
