# `make run` and `make test` need only git, make and Python 3.11 to 3.14.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test test-agents test-faults test-mesh test-model test-wheels bench replay docs lint clean

run: $(VENV)/.run
	$(BIN)/reflectd up
	@echo "The command is $(CURDIR)/$(BIN)/reflectd; \`. $(BIN)/activate\` puts it on your PATH."

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal

test-faults: $(VENV)/.dev
	TEST_FAULTS_LONG=1 $(BIN)/pytest -q -n auto --timeout 1800 tests/system/faults

test-mesh: $(VENV)/.dev
	$(BIN)/python -m tests.system.convergence.long_run

# The real agents against a scripted model, with loopback as the only network. See docs/hooks.md.
AGENTS ?= $(VENV)/agents

$(AGENTS)/pi/bin/node:
	tests/live/agents/install $(AGENTS)

test-agents: $(VENV)/.dev | $(AGENTS)/pi/bin/node
	tests/live/sandbox env TEST_AGENTS=$(abspath $(AGENTS)) $(BIN)/pytest -v tests/live/agents

# A real llama.cpp server, and the real agents as models. Needs micromamba. See docs/models.md.
MODEL_TOOLS ?= $(VENV)/model

test-model: $(VENV)/.dev $(MODEL_TOOLS)/llama/bin/llama-server $(MODEL_TOOLS)/small.gguf | $(AGENTS)/pi/bin/node
	tests/live/sandbox env TEST_MODEL=$(abspath $(MODEL_TOOLS)) TEST_AGENTS=$(abspath $(AGENTS)) \
		$(BIN)/pytest -v -rP tests/live/llm

$(MODEL_TOOLS)/llama/bin/llama-server:
	micromamba create --yes --quiet --prefix $(abspath $(MODEL_TOOLS))/llama --channel conda-forge 'llama.cpp=*=cpu*'

$(MODEL_TOOLS)/small.gguf:
	$(PYTHON) -m venv $(MODEL_TOOLS)/converter
	$(MODEL_TOOLS)/converter/bin/pip install --quiet 'gguf>=0.17,<1' 'huggingface-hub>=0.30,<3' 'safetensors>=0.5,<1'
	HF_HUB_CACHE=$(MODEL_TOOLS)/hub $(MODEL_TOOLS)/converter/bin/python -P tests/live/llm/small_model.py $@

# Whether an install needs no compiler on any supported system, processor and Python. Asks the package index.
WHEEL_TOOLS ?= $(VENV)/wheels

test-wheels: $(VENV)/.dev
	$(BIN)/pip install --quiet --disable-pip-version-check --upgrade --target $(WHEEL_TOOLS) 'uv>=0.9,<1'
	$(BIN)/python -m tests.support.wheels $(WHEEL_TOOLS)/bin/uv

docs: $(VENV)/.dev
	$(BIN)/python -m tests.support.references

# BENCH names the modules to run, and BENCH_WORK keeps their data. See docs/performance.md.
bench: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks $(if $(BENCH_WORK),--work $(BENCH_WORK)) $(BENCH)

# Scores learning and prevention on the conversations in HISTORY. REPLAY holds options. See docs/testing.md.
replay: $(VENV)/.dev
	$(if $(HISTORY),,$(error Name a folder of conversations: make replay HISTORY=DIR. docs/testing.md describes it))
	tests/live/sandbox $(BIN)/python -m tests.replay $(REPLAY) $(HISTORY)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "reflectd needs Python 3.11 to 3.14: make PYTHON=python3.14" or 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	@echo "Installing into $(VENV). This takes a minute or two, once."
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[embed]'
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
