# Every target installs what it needs, into .venv and clients/js/node_modules.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
JS := clients/js
# Without Node, the JavaScript tests skip.
JS_IF_NODE := $(if $(shell command -v npm),js)
# Idle BLAS threads busy-wait, which starves the other pytest workers.
TEST_ENV := OPENBLAS_NUM_THREADS=1
# Many tests wait for sockets and subprocesses, so three workers keep two cores busy.
PARALLEL := --numprocesses 3 --dist worksteal

.PHONY: demo install test test-unit test-gpu coverage lint format soak bench bench-gpu js

demo: install
	$(BIN)/gaussstream demo

install: $(VENV)/has-lab

test: lint
	$(TEST_ENV) $(BIN)/pytest $(PARALLEL) $(PYTEST_FLAGS)

# These tests need no server and no Node, and compile only the kernels that they use.
test-unit: $(VENV)/has-dev
	$(TEST_ENV) $(BIN)/pytest tests/unit $(PARALLEL) $(PYTEST_FLAGS)

# These tests need an NVIDIA GPU with 12 GB of memory. JAX would otherwise reserve most of it.
test-gpu: $(VENV)/has-gpu-test
	XLA_PYTHON_CLIENT_PREALLOCATE=false $(BIN)/pytest tests/gpu --skip-precompile --no-skips $(PYTEST_FLAGS)

# Measures subprocesses too. The annotated source is written to htmlcov/.
coverage: $(VENV)/has-dev $(JS_IF_NODE)
	$(BIN)/coverage erase
	$(TEST_ENV) $(BIN)/coverage run -m pytest $(PARALLEL) $(PYTEST_FLAGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage html --quiet
	$(BIN)/coverage report

format: $(VENV)/has-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

lint: $(VENV)/has-dev $(JS_IF_NODE)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# Every test, with more random examples and the long forms of tests/soak, whose figures are in docs/guide/operations.md.
soak: $(VENV)/has-dev js
	$(BIN)/pytest --long --no-skips --timeout 0 -s

bench: $(VENV)/has-dask $(VENV)/has-lab $(VENV)/has-bench js
	$(BIN)/python -m benchmarks $(BENCH_FLAGS)

bench-gpu: $(VENV)/has-gpu-test
	$(BIN)/python -m benchmarks gpu_fill gpu_rows $(BENCH_FLAGS)

# The build runs tsc, which checks the types.
js: $(JS)/node_modules/.package-lock.json
	cd $(JS) && npm run build

$(JS)/node_modules/.package-lock.json: $(JS)/package-lock.json
	cd $(JS) && npm ci

$(VENV)/has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
