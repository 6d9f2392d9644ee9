PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test torch flower lowest lint docs figures bench mutants
.PRECIOUS: $(VENV)/with-%

# Exit codes 1, 3 and 4 are verdicts, not errors.
demo: $(VENV)/installed
	@$(BIN)/gametools check diabetes; status=$$?; case $$status in 0|1|3|4) ;; *) exit $$status ;; esac

test: $(VENV)/with-test
	$(BIN)/python -m pytest -q -n auto

# Adds PyTorch, whose tests are otherwise skipped. The import fails here, where the tests would only skip.
torch: $(VENV)/with-test
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(BIN)/python -c "import torch"

# Likewise for Flower.
flower: $(VENV)/with-test $(VENV)/with-flower
	$(BIN)/python -c "import flwr"

# The tests on exactly the lower bounds of setup.cfg. TESTS names a subset.
# Old libraries call what their newer dependencies have deprecated.
lowest: .venv-lowest/installed
	.venv-lowest/bin/python -m pytest -q -n auto -W "ignore::DeprecationWarning" $(TESTS)

.venv-lowest/installed: setup.cfg
	$(PYTHON) -m venv --clear $(@D)
	sed -n 's/^ *\([a-z0-9-]*\)\(\[.*\]\)\{0,1\}>=/\1==/p' setup.cfg > $(@D)/bounds.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/bounds.txt --editable ".[test]"
	@touch $@

lint: $(VENV)/with-test $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/with-docs
	rm -rf build/manual && mkdir -p build/manual
	cp -R README.md CHANGELOG.md CITATION.cff LICENSE docs figures analysis build/manual
	$(BIN)/mkdocs build

# FILES names some of gametools/proofs/, as in FILES="riccati convex/reach".
mutants: $(VENV)/with-mutants
	set -f; $(BIN)/python -m analysis.mutants $(FILES)

figures: $(VENV)/with-data
	$(BIN)/gametools figures --out figures

# Some machines pin OpenBLAS to an old kernel, which would slow NumPy but not JAX.
bench: $(VENV)/with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m analysis.benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/with-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
