PYTHON ?= python3
# Most installed modules are never imported, so compiling them all would only slow the set-up.
INSTALL = -m pip install --quiet --disable-pip-version-check --no-compile
# Without this, where the variable is set, every crawl would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-oldest demo

test: .venv/.installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	PATH="$(CURDIR)/.venv/bin:$$PATH" .venv/bin/pytest -n 2 --durations=10

test-oldest: .venv-oldest/.installed
	PATH="$(CURDIR)/.venv-oldest/bin:$$PATH" .venv-oldest/bin/pytest tests/crawl tests/e2e -n 2

demo: .venv-demo/.installed
	PATH="$(CURDIR)/.venv-demo/bin:$$PATH" .venv-demo/bin/python example_project/demo.py

.venv/.installed: PACKAGES = -e '.[test]'
.venv-oldest/.installed: PACKAGES = -e '.[redis]' 'scrapy==2.13.*' attrs beautifulsoup4 hypothesis pydantic pytest pytest-xdist scrapy-splash
.venv-demo/.installed: PACKAGES = -e .

%/.installed: setup.cfg pyproject.toml Makefile
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=...")'
	test -x $*/bin/pip || $(PYTHON) -m venv $*
	$*/bin/python $(INSTALL) $(PACKAGES)
	@touch $@
