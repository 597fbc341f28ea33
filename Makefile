PYTHON ?= python3
BIN := .venv/bin
SETUP := .venv/.installed

.PHONY: bench generate demo setup lint test e2e picture cluster lock chaos

setup: $(SETUP)

$(SETUP): requirements/dev.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --no-compile -r requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# The demo has an environment of its own, as the development tools take far longer to install.
DEMO := .venv-demo
demo: $(DEMO)/.installed
	$(DEMO)/bin/python -m training_operator run --conda pytorch-cpu=2.14 examples/pytorch-agent/job.yaml

$(DEMO)/.installed: requirements/manager.txt requirements/dev.txt
	test -x $(DEMO)/bin/pip || $(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile \
		-r requirements/manager.txt
	$(DEMO)/bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile \
		-c requirements/dev.txt py-rattler
	touch $@

lint: $(SETUP)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests spend much of their time waiting, so there are more workers than cores. Each takes up to 2 GiB.
WORKERS ?= 4
test: $(SETUP)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder $(ARGS)

# docs/contributing.md lists the options that ARGS takes.
e2e: $(SETUP)
	$(BIN)/pytest tests/e2e tests/workloads $(ARGS)

# Takes docs/dashboard.png from a real job in the sandbox. Needs Chromium.
picture: $(SETUP)
	$(BIN)/pytest tests/e2e/dashboard/test_training.py --basetemp=.venv/picture
	cp .venv/picture/test_*0/dashboard.png docs/

# Needs root. See docs/contributing.md.
cluster: $(SETUP)
	$(BIN)/python -m tests.e2e.try_it

generate: $(SETUP)
	$(BIN)/python -m hack.generate

# See docs/contributing.md. For another run: make chaos CHAOS="--seed 7" SIMULATION="--first 100000"
chaos: $(SETUP)
	$(BIN)/python -m tests.simulation $(SIMULATION)
	$(BIN)/python -m tests.chaos $(CHAOS)

# See docs/performance.md. With the Go operator: make bench BENCH="--go PATH"
bench: $(SETUP)
	$(BIN)/pip install --quiet --no-deps -r requirements/bench.txt
	$(BIN)/python -m benchmarks $(BENCH)

# Needs uv. Versions already locked are kept; delete a file to upgrade it.
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock: $(SETUP)
	$(COMPILE) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml -c requirements/dev.txt --generate-hashes -o requirements/manager.txt
	$(COMPILE) --group bench -c requirements/dev.txt -o requirements/bench.txt
	$(BIN)/python -m tests.e2e.lock_environments
