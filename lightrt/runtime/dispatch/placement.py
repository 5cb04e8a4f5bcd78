"""Where a launch runs: on the device that holds its arrays."""

from lightrt.compiler import ir
from lightrt.compiler.frontend.translate import Translation
from lightrt.compiler.ir.traversal import walk
from lightrt.language.storage import gpu_of, is_array
from lightrt.runtime.data import devices


def device_of(kernel: str, translation: Translation) -> int | None:
    """The GPU that all the arrays of a call are on, or None for the CPU."""
    places: dict[int | None, str] = {}
    constants = _only_compiled_in(translation)
    for position, reference in translation.captures.inputs.references.items():
        if is_array(array := reference.value) and position not in constants:
            places.setdefault(gpu_of(array), reference.path)
    if len(places) > 1:
        first, second, *_ = (
            f"{path!r} is on {'the CPU' if at is None else f'GPU {at}'}" for at, path in places.items()
        )
        remedy = "cupy.asarray(...) or cupy.asnumpy(...)" if None in places else "cupy.asarray(...) on that device"
        raise TypeError(f"{kernel}: {first}, but {second}; move one to the other with {remedy}")
    gpu = next(iter(places), None)
    if gpu is not None:
        devices.loaded_cupy()
    return gpu


def _only_compiled_in(translation: Translation) -> set[int]:
    """The positions of the arrays that the compiler has read, and that the program does not."""
    if not (positions := translation.captures.compiled_in):
        return positions
    accesses = (each for each in walk(translation.program.body) if isinstance(each, ir.Load | ir.Store | ir.Update))
    return positions - {buffer.position for each in accesses for buffer in each.array.buffers}
