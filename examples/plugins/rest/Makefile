LOGCHUTE ?= ../../../bin/logchute
PYTHON   ?= python3
PLUGIN   := plugins/logchute-rest

.PHONY: build test

build: .venv/installed
	.venv/bin/python -m logchute.pack src $(PLUGIN)

test: build
	'$(LOGCHUTE)' plugin test $(PLUGIN)

.venv/installed:
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check ../../../plugins/python
	touch $@
