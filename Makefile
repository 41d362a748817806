PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-libraries test-site test-oldest test-newest lab check export docs

demo: $(VENV)/package
	$(BIN)/nash-stacking evaluate pima

test: $(VENV)/dev
	$(BIN)/nbdev_test --n-workers 2
	$(BIN)/pytest -q -n 2

# This needs the Python version in .python-version, for CatBoost.
test-libraries: $(VENV)/libraries
	$(BIN)/pytest -q -n 2 tests/libraries
	$(BIN)/nbdev_test nbs/tutorials/other_libraries.ipynb --flags libraries

# This needs Quarto, and Chromium or Chrome.
test-site: docs $(VENV)/site
	$(BIN)/pytest -q tests/site

# These two install the package as a user would, into a new environment for $(PYTHON), with INSTALLER=uv or pip.
# Deprecations between two libraries are not ours to mend, so there they do not fail a test.
INSTALLER ?= uv
TRIAL := $(CURDIR)/.venv-trial
FLOORS = $(shell $(PYTHON) -c "import configparser as c; p = c.ConfigParser(); p.read('settings.ini'); \
	print(p['DEFAULT']['requirements'].replace('>=', '=='))")
install_uv = uv pip install -q --python $(TRIAL)/bin/python
install_pip = $(TRIAL)/bin/python -m pip install -q

test-oldest test-newest:
	$(PYTHON) -m venv --clear $(TRIAL)
	$(install_$(INSTALLER)) ".[test,dask]" $(if $(filter test-oldest,$@),$(FLOORS))
	$(TRIAL)/bin/pytest -q -n 2 -W "default::DeprecationWarning"

# In a container the user is often root, which Jupyter must be told.
lab: $(VENV)/dev
	$(BIN)/jupyter lab nbs $(if $(filter 0,$(shell id -u)),--allow-root)

check: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

export: $(VENV)/dev
	$(BIN)/nbdev-export
	$(BIN)/python tools/readme.py
	$(BIN)/python tools/reference.py

# Not nbdev-docs, which would also rewrite the README.
docs: $(VENV)/dev
	@command -v quarto > /dev/null || { echo "Install Quarto first: https://quarto.org" >&2; exit 1; }
	rm -rf _proc
	$(BIN)/python -c "from nbdev.serve import proc_nbs; proc_nbs(n_workers=0)"
	cd _proc && quarto render --no-execute
	rm -rf _docs && mv _proc/_docs _docs

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/package: settings.ini setup.py | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# nbdev 3 spells its commands with hyphens. The link keeps nbdev_test available under that name too.
$(VENV)/dev: settings.ini setup.py | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	ln -sf nbdev-test $(BIN)/nbdev_test
	touch $@ $(VENV)/package

$(VENV)/libraries: $(VENV)/dev
	$(BIN)/python -m pip install -q -e ".[libraries]"
	touch $@

$(VENV)/site: $(VENV)/dev
	$(BIN)/python -m pip install -q -e ".[site]"
	touch $@
