"""The C extension. Everything else is declared in pyproject.toml."""

import subprocess
from glob import glob

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Many Intel processors do not cache the decoding of a jump that crosses a 32-byte boundary, which costs a launch
# about 5%. gcc and clang spell the remedy differently, and other targets have no need of it.
JUMP_ALIGNMENT = ("-Wa,-mbranches-within-32B-boundaries", "-mbranches-within-32B-boundaries")


class BuildExtension(build_ext):
    def accepts(self, flag: str) -> bool:
        command = [*self.compiler.compiler_so, "-Werror", flag, "-x", "c", "-c", "-", "-o", "/dev/null"]
        return subprocess.run(command, input=b"int probe;", capture_output=True).returncode == 0

    def build_extension(self, extension: Extension) -> None:
        extension.extra_compile_args += list(filter(self.accepts, JUMP_ALIGNMENT))[:1]
        super().build_extension(extension)


setup(
    cmdclass={"build_ext": BuildExtension},
    ext_modules=[
        Extension(
            "lightrt._native",
            sources=sorted(glob("lightrt/native/**/*.c", recursive=True)),
            depends=sorted(glob("lightrt/native/**/*.h", recursive=True)),
            include_dirs=["lightrt/native"],
            # As system headers, so that numpy's own warnings cannot fail a strict build.
            extra_compile_args=["-std=c11", "-O2", "-fvisibility=hidden", "-isystem", numpy.get_include()],
        )
    ],
)
