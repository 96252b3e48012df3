PYTHON ?= python3
OLDEST_PYTHON ?= python3.11
VENV = .venv
JOBS = 2
# Most installed modules are never imported, so compiling them all would only slow the set-up.
INSTALL = -m pip install --quiet --disable-pip-version-check --no-compile
VERSION = -c 'import sys; print(*sys.version_info[:2], sep=".")'
# An environment that another version of Python made does not count as installed.
INSTALLED := .installed-$(shell $(PYTHON) $(VERSION))
# Without this, where the variable is set, every crawl would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-oldest demo

test: $(VENV)/$(INSTALLED)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	PATH="$(abspath $(VENV))/bin:$$PATH" $(VENV)/bin/pytest -n $(JOBS) --durations=10

test-oldest: .venv-oldest/.installed-3.11
	PATH="$(CURDIR)/.venv-oldest/bin:$$PATH" .venv-oldest/bin/pytest -n $(JOBS)

demo: .venv-demo/$(INSTALLED)
	PATH="$(CURDIR)/.venv-demo/bin:$$PATH" .venv-demo/bin/python example_project/demo.py

# Makes the target's environment with the given Python, unless one of that version is there.
define environment
	@$(1) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=...")'
	@test -x $(@D)/bin/pip && test "$$($(@D)/bin/python $(VERSION))" = "$$($(1) $(VERSION))" || $(1) -m venv --clear $(@D)
endef

$(VENV)/$(INSTALLED): setup.cfg pyproject.toml Makefile
	$(call environment,$(PYTHON))
	$(@D)/bin/python $(INSTALL) -e '.[test]'
	@touch $@

# Each `name>=version` of setup.cfg is installed as `name==version`. scrapy-splash fails on the newest Scrapy.
.venv-oldest/.installed-3.11: setup.cfg pyproject.toml Makefile
	@test "$$($(OLDEST_PYTHON) $(VERSION))" = 3.11 || { echo "Python 3.11 is needed: set OLDEST_PYTHON=..."; exit 1; }
	$(call environment,$(OLDEST_PYTHON))
	sed -nE 's/^ +([A-Za-z0-9._-]+) *>= *([0-9.]+).*/\1==\2/p' setup.cfg > $(@D)/lowest.txt
	$(@D)/bin/python $(INSTALL) -c $(@D)/lowest.txt -e '.[test]' scrapy-splash
	@touch $@

.venv-demo/$(INSTALLED): setup.cfg pyproject.toml Makefile
	$(call environment,$(PYTHON))
	$(@D)/bin/python $(INSTALL) -e .
	@touch $@
