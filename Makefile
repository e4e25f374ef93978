# Arguments for `go test`, as in: make integration ARGS='-run Crash -v'
ARGS ?=
FUZZTIME ?= 20s
# For the fault runs: how long a soak starts new faults, and the seed to replay (0 takes a new one).
DURATION ?= 10m
SEED ?= 0
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
GOLANGCI_LINT ?= golangci-lint
GOLANGCI_LINT_VERSION := 2.12.2
MODULE := github.com/delayd/delayd
# The commit whose binary the upgrade's test builds.
LAST_RELEASE := 5581d7b
# Modules of their own, which ./... leaves out.
SHOP := examples/unpaid-orders
BENCH := bench
BROWSER_TESTS := integration/browser

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build docs dist test race lint check fuzz integration soak planted bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Compile every package, and put the binaries in bin/
	go build ./...
	go build -o bin/ ./cmd/delayd
	go -C $(SHOP) build -o $(CURDIR)/bin/ .
	go -C $(BENCH) build ./...

docs: ## Write the generated parts of docs/reference again
	go test ./internal/cli -run Reference -update

dist: ## Put an archive for each of PLATFORMS in dist/, with checksums (needs git and zip)
	scripts/dist.sh $(PLATFORMS)

test: ## Run the unit tests (needs only Go)
	go test ./... $(ARGS)
	go -C $(SHOP) test ./... $(ARGS)
	go -C $(BENCH) test ./... $(ARGS)

# `make test` runs these. They are many times slower under the race detector, and give it nothing
# new to see: long sums in one goroutine, and the store's suite for a second time.
NOT_RACED := DocsTable|Oracle|SuiteOnMiniredis/replayed|SuiteOnMiniredis/plain/random_operations

# Not the shop: RocketMQ's push consumer has races of its own.
race: ## Run the unit tests under the race detector (needs a C compiler)
	GORACE=atexit_sleep_ms=0 go test -race -vet=off -skip='$(NOT_RACED)' ./... $(ARGS)

# One run of golangci-lint for all modules, since a second would read their dependencies again.
lint: ## Run go vet and golangci-lint, on the integration tests too
	go vet -tags integration ./...
	go -C $(SHOP) vet ./...
	go -C $(BENCH) vet -tags integration ./...
	go -C $(BROWSER_TESTS) vet -tags integration ./...
	@command -v $(GOLANGCI_LINT) >/dev/null || { \
		echo 'golangci-lint is missing: go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)' >&2; \
		exit 1; }
	mkdir -p bin && cd bin && rm -f go.work && go work init .. ../$(SHOP) ../$(BENCH) ../$(BROWSER_TESTS)
	GOWORK=$(CURDIR)/bin/go.work $(GOLANGCI_LINT) run ./... ./$(SHOP)/... ./$(BENCH)/... ./$(BROWSER_TESTS)/...

check: build lint test race ## Run all of the above, before you push

# Go fuzzes one target at a time. It saves an input that fails under testdata/fuzz: commit that.
fuzz: ## Fuzz each parser for FUZZTIME (needs only Go)
	@grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9]+' . | sed -E 's|/[^/]*:func | |' | while read -r package target; do \
		echo "$$package $$target"; \
		go test "$$package" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s $(ARGS) || exit 1; \
	done

# -count=1 because Go's test cache can't tell when a server has changed, -p=1 so that one package's brokers
# don't make another's messages late, and -parallel=4 because the parallel tests mostly wait.
integration: ## Test against real Redis, RocketMQ and Chromium (needs Linux, redis-server, chromium, curl, openssl, git, promtool, Java 17 and Maven)
	go mod tidy -diff # These four download modules, which the tests have no network to do.
	go -C $(SHOP) list -deps >/dev/null
	user=$$(mktemp -d) && trap 'rm -r "$$user"' EXIT && cp integration/packaging/testdata/shop/* "$$user" && cd "$$user" && \
		go mod init example.com/shop && go mod edit -require=$(MODULE)@v0.0.0 -replace=$(MODULE)="$(CURDIR)" && go mod tidy
	old=$$(mktemp -d) && trap 'rm -r "$$old"' EXIT && git archive $(LAST_RELEASE) | tar -xC "$$old" && go -C "$$old" list -deps ./cmd/delayd >/dev/null
	go test -tags integration -vet=off -count=1 -p=1 -parallel=4 -timeout=20m -skip=PlantedBugs ./integration/... ./internal/testing/servers $(ARGS)
	go -C $(BROWSER_TESTS) test -tags integration -vet=off -count=1 $(ARGS)

FAULT_RUN = go test ./integration/faults -tags integration -count=1 -v -timeout=90m -seed=$(SEED)

soak: ## Check the promises through a long run of faults (DURATION=10m, SEED=0; needs the same)
	$(FAULT_RUN) -run=PromisesHold -soak=$(DURATION) $(ARGS)

planted: ## Plant bugs in delayd, and see that the fault run catches each (needs the same)
	$(FAULT_RUN) -run=PlantedBugs $(ARGS)

bench: $(BENCH)/bullmq/node_modules ## Measure delayd beside its peers, and update the docs (needs the same, and Node.js 20; see bench/README.md)
	go -C $(BENCH) test -tags integration -timeout=2h $(ARGS)
	go -C $(BENCH) run ./report

$(BENCH)/bullmq/node_modules: $(BENCH)/bullmq/package-lock.json
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund
