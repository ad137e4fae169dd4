# Run these from the root of the clone, as in `make -C plugins proto`. They install
# their tools under .cache/, and need Go and Python 3.11.

ROOT  := $(abspath ..)
TOOLS := $(ROOT)/.cache/plugins

MODULE := github.com/logchute/logchute

.PHONY: proto reference lint test

# Regenerates the Go and Python code of proto/plugin.proto.
proto: $(TOOLS)/venv/installed $(TOOLS)/protoc-gen-go $(TOOLS)/protoc-gen-go-grpc
	PATH='$(TOOLS)':"$$PATH" $(TOOLS)/venv/bin/python -m grpc_tools.protoc -I logchute/_proto=proto \
		--go_out=$(ROOT) --go_opt=module=$(MODULE) --go-grpc_out=$(ROOT) --go-grpc_opt=module=$(MODULE) \
		--python_out=python --pyi_out=python proto/plugin.proto

# Regenerates docs/connectors.md from the specs of the built-in connectors.
reference:
	cd $(ROOT) && go test ./cmd/logchute -run TestTheConnectorReferenceIsCurrent -update

# Checks the types of the Python here and in the examples. Each plugin has a main.py, so each has a run.
lint: $(TOOLS)/venv/installed
	cd python && for paths in logchute tests/* '../../examples/plugins/rest/src ../../examples/plugins/rest/mock_api.py'; do \
		$(TOOLS)/venv/bin/mypy $$paths || exit; done

# Tests the Python SDK, the scaffolds and the examples, as `make test-integration` does too.
test:
	cd $(ROOT) && go test -tags integration -count 1 -timeout 20m -run '^TestPlugin' ./test/e2e

$(TOOLS)/venv/installed: requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(TOOLS)/protoc-gen-go:
	GOBIN=$(@D) go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12

$(TOOLS)/protoc-gen-go-grpc:
	GOBIN=$(@D) go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
