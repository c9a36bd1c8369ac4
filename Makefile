VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
FUZZTIME ?= 15s

# Programs that .ci/tools installed come last, so that your own win.
export PATH := $(PATH):$(CURDIR)/.tools/bin

# Nothing here may reach a real AWS account or the instance metadata service.
export AWS_EC2_METADATA_DISABLED := true
export AWS_ACCESS_KEY_ID := testing
export AWS_SECRET_ACCESS_KEY := testing
unexport AWS_PROFILE AWS_SESSION_TOKEN

CONTROL_PLANE := etcd kube-apiserver kube-controller-manager
WITH_BINARY   := PLUMBLINE_BINARY="$(CURDIR)/bin/plumbline"

.PHONY: help build test e2e lint vet vuln fuzz demo demo-hpa bench soak

help: ## List the targets
	@awk -F ':.*## ' '/^[a-zA-Z0-9_-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/plumbline
	go build -ldflags "-X main.version=$(VERSION)" -o bin/plumbline ./cmd/plumbline

demo: build ## Serve healthy and broken metrics to try with curl (needs only Go)
	go build -o bin/demo ./test/demo
	@$(WITH_BINARY) exec bin/demo

demo-hpa: build ## Watch a real HPA scale, hold and resume
	@.ci/tools $(CONTROL_PLANE) prometheus
	go build -o bin/demo ./test/demo
	@$(WITH_BINARY) exec bin/demo -hpa

test: build ## Run unit and integration tests with the race detector (needs Go and a C compiler)
	$(WITH_BINARY) go test -race -timeout 30m ./...

e2e: build ## Run end-to-end tests against the real servers
	@.ci/tools $(CONTROL_PLANE) kubectl helm prometheus promtool victoria-metrics moto_server chromium
	$(WITH_BINARY) go test -tags e2e -p 1 -count=1 -timeout 30m ./test/e2e/...

# The linter's cache holds absolute paths, so each checkout has its own.
lint: ## Run golangci-lint on all code, tests included
	@.ci/tools golangci-lint
	GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" golangci-lint run ./...

vet: ## Run go vet on all code, tests included
	go vet -tags e2e ./...

vuln: ## List the known vulnerabilities that the binary can reach (needs the network)
	go run golang.org/x/vuln/cmd/govulncheck@latest ./cmd/plumbline

fuzz: ## Run every fuzz target for FUZZTIME (15s)
	@go list -f '{{.Dir}}' ./... | while read -r dir; do \
		for target in $$(cat "$$dir"/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p'); do \
			echo "== $$target"; \
			go test "$$dir" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit 1; \
		done; \
	done

bench: build ## Measure latency, age, CPU and memory, beside prometheus-adapter if it is on PATH
	@.ci/tools $(CONTROL_PLANE) prometheus
	$(WITH_BINARY) go run ./test/bench $(ARGS)
	go test -tags e2e -run '^$$' -bench AgeChecks -benchtime 15x ./test/e2e/prometheus

soak: build ## Check that memory and goroutines stay flat for ten minutes
	@.ci/tools $(CONTROL_PLANE)
	$(WITH_BINARY) go run ./test/bench -soak $(ARGS)

-include deploy/deploy.mk
