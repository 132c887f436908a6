PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile
# Other programs that tests and benchmarks compare with. Their dependencies clash, so each has an environment.
REFERENCE := .venv-reference

.PHONY: install demo test test-all benchmark lint lock

install: .venv/installed

demo: install
	@$(BIN)/nextlabel demo $(if $(DATA),"$(DATA)")

test: install $(REFERENCE)/k-medoids/installed
	$(PYTEST) -m "not slow"

# Also the load and fuzz tests, the real labelling tools, and the service on PostgreSQL, Redis and S3. See docs/contributing.md.
test-all: test $(REFERENCE)/label-studio/installed $(REFERENCE)/datumaro/installed
	$(PYTEST) -m slow
	$(PYTEST) tests/service --production --ignore tests/service/test_label_studio.py

# See docs/performance.md.
benchmark: install $(foreach peer,activeml apricot baal k-medoids label-studio submodlib,$(REFERENCE)/$(peer)/installed)
	$(BIN)/python -m benchmarks "$(DATA)" $(ONLY)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what is in .venv. Upgrade there first.
lock:
	$(BIN)/pip list --format=freeze --exclude nextlabel --exclude pip --exclude setuptools | sed 's/+.*//' > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(REFERENCE)/%/installed: tests/reference/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@
