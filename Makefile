PYTHON ?= python3
WORKERS ?= 2
TESTS ?=
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test test-cluster gpu lint

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/biasaudit demo

# A file's tests share their models, and in the files' own order the quick ones come last.
test: $(READY)
	tools/install-browser.sh
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder \
		$(TESTS)

# The cluster has no way out, so its models are fetched first.
test-cluster: $(READY)
	$(BIN)/python -m tools.cluster.models
	tools/cluster/with-cluster sh -c \
		'$(BIN)/pytest tests/cluster && $(BIN)/python -m benchmarks.operator_scale'

gpu: $(READY)
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks.kernel
	$(BIN)/python -m benchmarks.throughput

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
