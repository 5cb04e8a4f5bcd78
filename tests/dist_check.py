"""`make dist-check`: the sdist, the wheel and a git URL each install and run, far from this checkout.

Each supported Python gets two new environments: one with the oldest versions that pyproject.toml allows, and one
with the newest. The git URL installs the last commit; the other two hold the working tree.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHONS = re.findall(r"Python :: (3\.\d+)", "\n".join(PROJECT["classifiers"]))
OLDEST = [re.sub(r"^([\w-]+)>=", r"\1==", each) for each in PROJECT["dependencies"]]

DESCRIBE = """
import sys, lightrt, numba, numpy
from importlib.resources import files
assert lightrt.__file__.startswith(sys.prefix), lightrt.__file__
for name in "py.typed", "_native.pyi", "backends/cuda/prelude.cuh":
    assert files("lightrt").joinpath(name).is_file(), name
print(f"numpy {numpy.__version__}, numba {numba.__version__}")
"""


def run(*command, cwd, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "LIGHTRT"))}
    done = subprocess.run(command, cwd=cwd, env=inherited | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"FAILED: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def find_python(version, scratch):
    """A path is taken as it is. A version is looked for on the PATH and among pyenv's, or else installed."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    on_the_path = shutil.which(version if os.sep in version else f"python{version}")
    for path in filter(None, [on_the_path, *pyenv.glob(f"versions/{Path(version).name}.*/bin/python")]):
        found = subprocess.run([path, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True)
        if found.returncode == 0:
            return found.stdout.strip()
    if os.sep in version or not shutil.which("micromamba"):
        sys.exit(f"cannot find Python {version}; install it or micromamba, or choose others with PYTHONS=...")
    prefix, build = Path(scratch, f"python{version}"), "cp" + version.replace(".", "")
    wanted = f"python={version.removesuffix('t')}.*=*_{build}" if version.endswith("t") else f"python={version}"
    run("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", wanted, cwd=scratch)
    return prefix / "bin" / "python"


def try_out(tools, folder):
    """With nothing on the PATH but the environment's own `tools`, so with no compiler."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    (folder / "example.py").write_text(example)

    def output(command, *arguments):
        return run(tools / command, *arguments, cwd=folder, PATH=str(tools), LIGHTRT_CACHE_DIR=str(folder / "cache"))

    for command, expected in [
        (["python", "example.py"], "launches"),
        (["lightrt", "profile", "example.py"], "from the disk cache"),
        (["lightrt", "info"], str(folder / "cache")),
        (["lightrt", "cache", "clear"], "removed"),
    ]:
        if expected not in (printed := output(*command)):
            sys.exit(f"FAILED: `{' '.join(command)}` did not print {expected!r}\n{printed}")
    return output("python", "-c", DESCRIBE).strip()


def check(version, python, sdist, folder):
    for age, pins in ("oldest", OLDEST), ("newest", []):
        run(python, "-m", "venv", age, cwd=folder)
        tools = folder / age / "bin"
        pip = tools / "python", "-m", "pip"
        if not (wheel := next(folder.glob("*.whl"), None)):  # one for both, whichever numpy it was built against
            run(*pip, "wheel", "--no-deps", sdist, cwd=folder)
            (wheel,) = folder.glob("*.whl")
        for route, source in ("wheel", wheel), ("sdist", sdist), ("git", f"git+{ROOT.as_uri()}"):
            run(*pip, "install", source, *pins, cwd=folder)
            print(f"ok  Python {version}  {route:5}  {age}: {try_out(tools, folder)}", flush=True)
            run(*pip, "uninstall", "--yes", "lightrt", cwd=folder)
        shutil.rmtree(folder / age)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*", default=PYTHONS, help="of Python, as 3.14 or 3.14t; or paths")
    versions = parser.parse_args().versions
    with tempfile.TemporaryDirectory(prefix="lightrt-dist-") as scratch:
        pythons = {version: find_python(version, scratch) for version in versions}
        run(sys.executable, "-m", "build", "--sdist", "--outdir", scratch, ROOT, cwd=scratch)
        (sdist,) = Path(scratch).glob("*.tar.gz")
        for version, python in pythons.items():
            check(version, python, sdist, Path(tempfile.mkdtemp(dir=scratch)))


if __name__ == "__main__":
    main()
