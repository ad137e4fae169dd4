# Checks the console, and remakes its picture. The console itself has no build.

ROOT  := $(abspath ../..)
VENV  := $(ROOT)/.cache/venv
TOOLS := $(ROOT)/.cache/console-lint
WEB   := $(ROOT)/cmd/logchute/internal/console/web
BIOME := cd $(WEB) && $(TOOLS)/node_modules/.bin/biome check --config-path $(CURDIR)/biome.json --error-on-warnings

.PHONY: lint format test screenshot binary

lint: $(TOOLS)/installed
	$(BIOME) .
	$(TOOLS)/node_modules/.bin/tsc --project tsconfig.json

format: $(TOOLS)/installed
	$(BIOME) --write .

test: binary
	$(VENV)/bin/pytest -q .

screenshot: binary
	PYTHONPATH=../clients $(VENV)/bin/python screenshot.py $(ROOT)/docs/console.png

binary:
	$(MAKE) -C $(ROOT) build $(VENV)/installed

$(TOOLS)/installed: package.json package-lock.json
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts --no-audit --no-fund
	touch $@
