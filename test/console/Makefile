# Checks the console's source, and remakes its picture. The console itself has no build.

ROOT  := $(abspath ../..)
TOOLS := $(ROOT)/.cache/console-lint
WEB   := $(ROOT)/cmd/logchute/internal/console/web
BIOME := cd $(WEB) && $(TOOLS)/node_modules/.bin/biome check --config-path $(CURDIR)/biome.json --error-on-warnings

.PHONY: lint format screenshot

lint: $(TOOLS)/installed
	$(BIOME) .
	$(TOOLS)/node_modules/.bin/tsc --project tsconfig.json

format: $(TOOLS)/installed
	$(BIOME) --write .

screenshot:
	$(MAKE) -C $(ROOT) build $(ROOT)/.cache/venv/installed
	PYTHONPATH=../clients $(ROOT)/.cache/venv/bin/python screenshot.py $(ROOT)/docs/console.png

$(TOOLS)/installed: package.json package-lock.json
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts --no-audit --no-fund
	touch $@
