PYTHON ?= python3
BIN = .venv/bin
# `make test ALL=1` also runs the slow tests, and fails where a tool that `make tools` installs is missing.
ALL ?=
# Further options for pytest.
OPTIONS =
# Without bytecode, each run of pytest inside a test would compile pytest's plugins again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint tools install-check docs bench

demo: .venv/installed
	@$(BIN)/dietrich demo

test: .venv/installed
	$(BIN)/python -m pytest -q -n auto --dist worksteal $(if $(ALL),--all) $(OPTIONS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: .venv/installed
	scripts/install_tools.sh

install-check: .venv/installed
	scripts/install_check.sh

bench: tools
	$(BIN)/python benchmarks/speed.py

docs: .venv/installed
	$(BIN)/python scripts/picture.py
	$(BIN)/python scripts/reference.py

# Debian ships Python without ensurepip, so the pip of the system may have to fill the environment.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || $(PYTHON) -m pip --python $(BIN)/python install -q pip
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[dev]'
	$(BIN)/python -m compileall -q dietrich adapters
	touch $@
