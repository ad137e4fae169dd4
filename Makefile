# `build`, `demo`, `test` and `soak` need only Go. The other targets install
# their tools under .cache/, and need Python 3.11 or later too.

CACHE   := $(CURDIR)/.cache
VENV    := $(CACHE)/venv
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)

GOLANGCI_VERSION := v2.15.0
GOLANGCI         := $(CACHE)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

# The race detector needs a C compiler, which a machine with only Go may lack.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# The packages that have tests which need more than Go.
INTEGRATION = $(sort $(dir $(shell grep -rl --include='*_test.go' --exclude-dir=.cache '^//go:build integration' .)))

.PHONY: build demo test test-integration lint soak bench clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/logchute ./cmd/logchute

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
	go test $(RACE) -count 1 -timeout 20m ./...

test-integration: build $(VENV)/installed
	go test -tags integration -count 1 -timeout 30m $(INTEGRATION)
	$(VENV)/bin/pytest -q test

lint: $(GOLANGCI) $(VENV)/installed
	$(GOLANGCI) run
	go mod tidy -diff
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

soak:
	LOGCHUTE_SOAK=1 go test -count 1 -timeout 2h ./...

bench: build $(VENV)/installed
	go build -o $(CACHE)/bench/events ./test/bench/events
	$(VENV)/bin/python test/bench/bench.py $(BENCH)

clean:
	rm -rf bin out pipelines/.logchute

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(VENV)/installed: test/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
