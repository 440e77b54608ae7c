# Each target first installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
# ONNX Runtime's build, cpu or gpu. The two must not share a .venv, so remove it before switching.
RUNTIME ?= cpu
PORT ?= 8000

BIN := .venv/bin
TRAIN := .venv/.$(RUNTIME)-train
DEV := .venv/.$(RUNTIME)-dev

.PHONY: help demo test lint format setup constraints
.DELETE_ON_ERROR:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: $(TRAIN) ## Train on a generated shop, serve it, and print a request to paste
	$(BIN)/onehop demo --port $(PORT)

test: lint ## Run the linter, the type checker and the tests
	$(BIN)/pytest

lint: $(DEV) ## Run the linter and the type checker
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

format: $(DEV) ## Mend what the linter and the formatter can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

setup: $(DEV) ## Install only

# Local suffixes such as +cpu are dropped, so that any build of that version satisfies the pin.
constraints: ## Pin the versions that .venv holds now
	$(BIN)/pip list --format=freeze --exclude pip --exclude onehop > .venv/frozen.txt
	{ echo '# The tested versions, written by `make constraints`.'; \
	  sed -E 's/\+.*//; /^onnxruntime(-gpu)?==/ { s/-gpu//; p; s/==/-gpu==/; }' .venv/frozen.txt; } > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("OneHop needs Python 3.11 or newer. Name one: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

$(TRAIN): EXTRAS = $(RUNTIME),train
$(DEV): EXTRAS = $(RUNTIME),train,dev
$(TRAIN) $(DEV): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable ".[$(EXTRAS)]"
	$(BIN)/python -c 'import onehop.service.app'  # Compiles the kernels, which a first start would do.
	@touch $(TRAIN) $@
