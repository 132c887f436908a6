PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile
# Other programs that tests and benchmarks compare with. Their dependencies clash, so each has an environment.
REFERENCE := .venv-reference

.PHONY: install references demo test test-all test-long benchmark lint lock

install: .venv/installed

references: $(foreach program,k-medoids label-studio datumaro,$(REFERENCE)/$(program)/installed)

demo: install
	@$(BIN)/nextlabel demo $(if $(DATA),"$(DATA)")

test: install $(REFERENCE)/k-medoids/installed
	$(PYTEST) -m "not slow and not long"

# Also the crash, load and fuzz tests, the real labelling tools, and the service on PostgreSQL, Redis and S3. See docs/contributing.md.
test-all: test references
	$(PYTEST) -m slow
	$(PYTEST) tests/service --production -m "not long"

test-long: install
	$(PYTEST) -m long
	$(PYTEST) tests/service --production -m long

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
