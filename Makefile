# `build`, `dist`, `demo` and `test` need only Go. The other targets install their tools
# under .cache/; CONTRIBUTING.md says what they need for that.

CACHE   := $(CURDIR)/.cache
VENV    := $(CACHE)/venv
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

GOLANGCI_VERSION := v2.15.0
GOLANGCI         := $(CACHE)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

# The race detector needs a C compiler, which a machine with only Go may lack.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# The tests that need more than Go. `make test` runs the others in their packages.
INTEGRATION_FILES = $(shell grep -rl --include='*_test.go' --exclude-dir=.cache '^//go:build integration' .)
INTEGRATION_TESTS = $(shell grep -ho '^func Test[[:alnum:]_]*' $(INTEGRATION_FILES) | cut -c6- | paste -sd '|' -)
INTEGRATION       = -run "^($(INTEGRATION_TESTS))$$" $(sort $(dir $(INTEGRATION_FILES)))

# The real services that those tests use. Each has a script in test/services.
SERVICES := hdfs s3 kafka postgres mysql

# Runs a command with the services up and their variables set, and stops them after.
WITH_SERVICES := test/services/with $(SERVICES) --

# What `make bench` measures. With `chart`, it also draws docs/performance.svg from the last results.
PARTS ?= landing growth streaming plugin sources cluster kafka

# What `make dist` builds for, and where it writes.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist

# The commit whose binary `make fixtures` and `make test-upgrade` use.
RELEASE ?= HEAD
RELEASED = $(CACHE)/releases/$(shell git rev-parse --short=7 '$(RELEASE)^{commit}')

.PHONY: build dist demo test test-integration test-upgrade lint soak bench fixtures released up down clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/logchute ./cmd/logchute

dist: build
	deploy/archive '$(VERSION)' '$(DIST)' $(PLATFORMS)

demo: build
	bin/logchute run pipelines/quickstart.yaml --once
	@echo
	@echo 'Query the table with DuckDB (pip install duckdb-cli):'
	@echo
	@echo "  duckdb -c \"SELECT dt, customer.country, count(*) AS orders, round(sum(total), 2) AS total"
	@echo "    FROM read_parquet('out/orders/**/*.parquet', hive_partitioning = true, union_by_name = true)"
	@echo "    GROUP BY ALL ORDER BY ALL\""
	@echo
	@echo 'Run make demo again and nothing new lands. Add a line to examples/orders.jsonl and only that does.'

# Go cannot see that test/e2e builds the binary, so no result comes from its cache.
test:
	go test $(RACE) -count 1 -timeout 30m ./...

test-integration: build $(VENV)/installed
	@$(WITH_SERVICES) sh -ec 'go test -tags integration -p 1 -count 1 -timeout 60m $(INTEGRATION); $(VENV)/bin/pytest -q test'

test-upgrade: released
	go test -tags release -count 1 -v ./test/fixtures -run RollingUpgrade -release $(RELEASED)/logchute

lint: $(GOLANGCI) $(VENV)/installed
	$(GOLANGCI) run
	go mod tidy -diff
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(MAKE) -C plugins lint
	$(MAKE) -C test/console lint

soak:
	LOGCHUTE_SOAK=1 $(WITH_SERVICES) go test -tags integration -count 1 -timeout 4h ./...

bench: build $(VENV)/installed
	go build -o $(CACHE)/bench/ ./test/bench/events ./test/bench/reshape
	go build -o $(CACHE)/bench/three-nodes ./test/bench/cluster
	$(if $(filter landing,$(PARTS)),$(VENV)/bin/python test/bench/landing_speed.py $(BENCH))
	$(if $(filter growth,$(PARTS)),$(VENV)/bin/python test/bench/growth.py $(BENCH))
	$(if $(filter streaming,$(PARTS)),PYTHONPATH=test/clients test/services/with hdfs -- $(VENV)/bin/python test/bench/streaming.py $(BENCH))
	$(if $(filter plugin,$(PARTS)),$(VENV)/bin/python test/bench/plugin.py $(BENCH))
	$(if $(filter sources,$(PARTS)),test/services/with postgres -- $(VENV)/bin/python test/bench/sources.py $(BENCH))
	$(if $(filter cluster,$(PARTS)),$(CACHE)/bench/three-nodes)
	$(if $(filter kafka,$(PARTS)),$(VENV)/bin/python test/bench/kafka.py $(KAFKA_BENCH))
	$(if $(filter chart,$(PARTS)),$(VENV)/bin/python test/bench/chart.py)

fixtures: released
	go test -tags release -count 1 ./test/fixtures -run AddFixtures -release $(RELEASED)/logchute

released:
	git rev-parse --verify '$(RELEASE)^{commit}'
	mkdir -p $(RELEASED)/source
	git archive '$(RELEASE)' | tar -x -C $(RELEASED)/source
	go build -C $(RELEASED)/source -buildvcs=false -o ../logchute ./cmd/logchute

up:
	@test -n '$(filter $(SERVICE),$(SERVICES))' || { echo 'make up needs SERVICE, one of: $(SERVICES)' >&2; exit 2; }
	test/services/$(SERVICE) up

down:
	for service in $(or $(SERVICE),$(SERVICES)); do test/services/$$service down; done

clean:
	rm -rf bin dist out pipelines/.logchute examples/cluster/out

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(VENV)/installed: test/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
