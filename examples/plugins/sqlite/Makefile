LOGCHUTE ?= ../../../bin/logchute
PLUGIN   := plugins/logchute-sqlite

.PHONY: build test

# With -mod=mod, go.mod follows the versions that the clone's asks for.
build:
	go build -mod=mod -o $(PLUGIN) .

test: build
	go test -mod=mod ./...
	'$(LOGCHUTE)' plugin test $(PLUGIN)
