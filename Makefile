PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(wildcard lightrt/native/*.[ch] lightrt/native/*/*.[ch])
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Werror

.PHONY: demo test test-public-api lint fuzz sanitize bench cuda-counts gpu-check arm-check dist-check bytecode clean
.PRECIOUS: $(VENV)/.extra-%

demo: $(VENV)/.built
	$(BIN)/python examples/fill_ones.py

# `make test FAKE_DRIVER=` leaves out cupy, and so skips the CUDA tests. `ARGS="-m cuda"` runs those alone.
# DOUBLES is the released name of the same variable.
DOUBLES ?= $(VENV)/.extra-fake-driver
FAKE_DRIVER ?= $(DOUBLES)
# `make test TORCH=` leaves out torch and its tests.
TORCH ?= $(VENV)/.torch
test: $(VENV)/.extra-test $(FAKE_DRIVER) $(TORCH) $(VENV)/.built bytecode
	$(BIN)/python -m pytest -q -n auto $(ARGS)

# The launcher's tests again, on a build that uses none of CPython's internals.
test-public-api: $(VENV)/.extra-test $(VENV)/.built
	$(BIN)/python -m tests.other_build $(ARGS)

lint: $(VENV)/.extra-lint $(VENV)/.built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	CFLAGS="$(WARNINGS)" $(BIN)/python setup.py -q build_ext --force --build-lib build/strict --build-temp build/strict

# `make fuzz ARGS="--minutes 10"`. See docs/testing.md.
fuzz: $(VENV)/.extra-test $(FAKE_DRIVER) $(VENV)/.built
	$(BIN)/python -m tests.fuzz $(ARGS)

# See docs/testing.md for its ARGS.
sanitize: $(VENV)/.extra-test $(FAKE_DRIVER) $(TORCH)
	$(BIN)/python -m tests.sanitize $(ARGS)

# `make bench PEERS=` leaves out Taichi, Quadrants, Warp, JAX and Pythran.
PEERS ?= $(VENV)/.extra-peers $(VENV)/.pythran
bench: $(VENV)/.extra-bench $(FAKE_DRIVER) $(TORCH) $(PEERS) $(VENV)/.built
	$(BIN)/python -m pytest benchmarks $(ARGS)

# Needs no GPU. See docs/cuda.md. The fake driver can run only what was compiled in its own process.
cuda-counts: $(VENV)/.extra-fake-driver $(VENV)/.built
	LIGHTRT_CACHE_MB=0 $(BIN)/python -m tests.cuda.counts

# Installs nothing and needs no network: $(PYTHON) must have the packages already. See docs/cuda.md.
gpu-check:
	$(PYTHON) -m tests.cuda.check

# Needs Debian's qemu-user-static, gcc-aarch64-linux-gnu and mmdebstrap. See docs/testing.md.
arm-check:
	$(PYTHON) -m tests.arm_check $(ARGS)

# `make dist-check PYTHONS="3.12 3.14t /path/to/python"` checks those in place of all.
dist-check: $(VENV)/.extra-dist
	$(BIN)/python -m tests.dist_check $(PYTHONS)

# Many tests start a process, and each would compile the package anew where Python is told to write no bytecode.
bytecode: $(VENV)/.installed
	$(BIN)/python -m compileall -q lightrt

clean:
	rm -rf $(VENV) build lightrt/*.so *.egg-info

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "setuptools>=77" -e .
	touch $@

# By name, pip finds lightrt installed and adds only the extra. Given the folder, it would compile the C again.
$(VENV)/.extra-%: $(VENV)/.installed
	$(BIN)/python -m pip install -q "lightrt[$*]"
	touch $@

# Only a build without CUDA has this version, so pip cannot be drawn into fetching gigabytes.
$(VENV)/.torch: $(VENV)/.installed
	$(BIN)/python -m pip install -q "torch==2.13.0+cpu" && touch $@ \
		|| echo "pip has no CPU build of torch: its tests are skipped unless you install torch in $(VENV)"

# Before Python 3.12 Pythran asks for an old setuptools. It works with the new one that lightrt's build needs.
$(VENV)/.pythran: $(VENV)/.installed
	$(BIN)/python -m pip install -q pythran && $(BIN)/python -m pip install -q "setuptools>=77"
	touch $@

$(VENV)/.built: $(VENV)/.installed $(NATIVE) setup.py
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@
