"""CUDA C++ to an image that the driver can load. Needs cupy and NVRTC, but no GPU."""

from cupy_backends.cuda.libs import nvrtc

from lightrt.profiling.passes import timed_pass

#: The lock in record_failure needs the threads of a warp to be scheduled independently.
_LEAST_CAPABILITY = 70


class Rejected(Exception):
    """The message is NVRTC's log."""


def targets() -> tuple[int, ...]:
    try:
        return tuple(nvrtc.getSupportedArchs())
    except (RuntimeError, ImportError, OSError) as error:
        remedy = "install it with `pip install lightrt[cuda13]`, or `lightrt[cuda12]` beside cupy-cuda12x"
        raise RuntimeError(f"CUDA kernels are compiled by NVRTC, which cupy cannot load ({error}); {remedy}") from None


def identity() -> tuple[object, ...]:
    """With the arguments of `compile_source`, all that decides the image."""
    return targets(), nvrtc.getVersion()


def _compile(source: str, capability: int, fast_math: bool, as_ptx: bool) -> bytes:
    supported = [each for each in targets() if each <= capability]
    if not supported or capability < _LEAST_CAPABILITY:
        least, remedy = max(min(targets()), _LEAST_CAPABILITY), "; lightrt[cuda12] goes back to 7.0"
        problem = f"this GPU has compute capability {capability / 10}, and with this NVRTC lightrt needs {least / 10}"
        raise RuntimeError(problem + remedy * (capability >= _LEAST_CAPABILITY))
    as_ptx |= capability not in supported  # the GPU is newer than NVRTC, so the driver must finish the job
    options = [
        f"--gpu-architecture={'compute' if as_ptx else 'sm'}_{max(supported)}",
        "--std=c++17",
        f"--fmad={str(fast_math).lower()}",  # a fused multiply-add rounds once where Python rounds twice
    ]
    program = nvrtc.createProgram(source, "lightrt.cu", [], [])
    try:
        nvrtc.compileProgram(program, options)
        return bytes(nvrtc.getPTX(program) if as_ptx else nvrtc.getCUBIN(program))
    except nvrtc.NVRTCError:
        raise Rejected(nvrtc.getProgramLog(program)) from None
    finally:
        nvrtc.destroyProgram(program)


@timed_pass("NVRTC")
def compile_source(source: str, capability: int, fast_math: bool) -> bytes:
    """`capability` is 90 for sm_90."""
    return _compile(source, capability, fast_math, as_ptx=False) + b"\0"  # cupy drops the last byte, as of a string


def assembly_of(source: str, capability: int, fast_math: bool) -> str:
    return _compile(source, capability, fast_math, as_ptx=True).decode()
