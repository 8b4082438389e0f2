GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)
TAGS := browser,checksql,dynamodb,upgrade
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unreleased)
LDFLAGS := -X github.com/kindsync/kindsync/internal/app.Version=$(VERSION)
DYNAMODB_PACKAGES := ./internal/messaging/... ./internal/httpapi/chat ./internal/bqsync/source/dynamodb ./cmd/chat-tables

.PHONY: help demo build test lint check-sql test-browser test-dynamodb test-upgrade test-cloud chaos model fuzz bench dist deploy

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "%-14s %s\n", $$1, $$2}'

demo: ## Sync a small shop against local stand-ins, then keep serving
	@go build -o bin/sandbox ./cmd/sandbox
	@exec bin/sandbox -demo

build: ## Build the programs into bin/
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/server ./cmd/chat-tables
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ ./cmd/kindsync
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/sandbox

test: ## Run the tests that need only Go and a C compiler
	@# Many tests wait on timers, so more of them run at once than there are cores.
	GOGC=200 go test -race -parallel $$(($$(getconf _NPROCESSORS_ONLN) + 4)) -timeout 20m ./...

lint: $(GOLANGCI_LINT) ## Run golangci-lint, go vet, gofmt and a check of go.mod
	$(GOLANGCI_LINT) run --allow-serial-runners ./...
	go vet -tags $(TAGS) ./...
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	go mod tidy -diff

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

check-sql: ## Put the generated SQL through Google's analyzer; its first build takes 7 GB
	go test -tags checksql ./e2e/checksql/...

test-browser: ## Test the admin pages in the chromium on PATH
	go test -tags browser ./internal/httpapi/admin/...

test-dynamodb: ## Test against DYNAMODB_ENDPOINT, or else the moto_server on PATH
	go test -race -tags dynamodb $(DYNAMODB_PACKAGES)
	go test -race -tags dynamodb -run DynamoDB ./e2e
	go test -tags dynamodb,upgrade -run DynamoDB ./e2e/upgrade

test-upgrade: ## Open state that the released server, built from git history, has written
	go test -tags upgrade ./e2e/upgrade

test-cloud: ## Run the end-to-end tests against the service deployed in PROJECT and REGION
	@deploy/test-cloud.sh

chaos: ## Kill real servers under injected faults, for 500 seeds
	go test -timeout 2h -parallel 4 -run TestChaos -v ./e2e -chaos.seeds 500 > chaos.log; \
	status=$$?; grep -Ev '^(=== |    --- PASS)' chaos.log; exit $$status

model: ## Check 2,000 random sequences of requests against a model of the settings
	go test -timeout 3h ./e2e/model -sequences 2000

fuzz: ## Fuzz each parser against its oracle for ten minutes
	for package in bqsync/rowenc bqsync/jsonscan bqsync/redact bqsync/source/dynamodb/itemjson entityproto sandbox/load; do \
		go test -run '^$$' -fuzz . -fuzztime 10m -fuzzminimizetime 2s ./internal/$$package || exit; \
	done

bench: ## Time the service beside its baselines; flags go in BENCH
	go run ./bench $(BENCH)

dist: ## Archive the last commit's source into dist/
	mkdir -p dist
	git archive --prefix=kindsync-$(VERSION)/ -o dist/kindsync-$(VERSION).tar.gz HEAD

deploy: ## Deploy to Cloud Run in PROJECT and REGION, and apply CONFIG; DRY_RUN=1 only prints the commands
	@deploy/deploy.sh
