# Each target first makes the environment that it needs, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Development pins torch; users get the range in pyproject.toml.
TORCH := torch==2.16.0

.PHONY: demo test lint check-wheel test-pyside benchmarks screenshots system-libraries

demo: $(VENV)/dev system-libraries
	$(BIN)/tomoangle demo

test: $(VENV)/dev system-libraries
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(VENV)/dev
	$(BIN)/ruff check src tests benchmarks scripts
	$(BIN)/ruff format --check src tests benchmarks scripts
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

check-wheel: $(VENV)/dev
	$(BIN)/python scripts/check_install.py wheel

test-pyside: $(VENV)/dev system-libraries
	$(BIN)/pip install --quiet --upgrade --target build/pyside PySide6-Essentials
	PYTHONPATH=build/pyside QT_API=pyside6 PYTEST_QT_API=pyside6 $(BIN)/pytest tests/widgets

benchmarks: $(VENV)/bench system-libraries
	$(BIN)/python -m benchmarks

screenshots: $(VENV)/dev system-libraries
	xvfb-run --auto-servernum --server-args="-screen 0 1400x900x24" $(BIN)/python -m scripts.screenshots

system-libraries:
	@sh scripts/system_libraries.sh

$(VENV)/dev $(VENV)/bench: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(TORCH) --editable ".[$(@F)]"
	touch $@
