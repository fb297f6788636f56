# Each file in make/ adds the targets of one subject. `make help` lists them all.
export DAVIT_TOOLS ?= /var/tmp/davit-tools
# A shared cache replays findings with another checkout's paths, where nolint comments cannot be read.
export GOLANGCI_LINT_CACHE := $(CURDIR)/out/lint-cache

VERSION ?= 0.3.0
COMMIT  ?= $(shell git rev-parse --short=12 HEAD 2>/dev/null || echo unknown)
MODULE  := github.com/davit-project/davit
LDFLAGS := -s -w -X $(MODULE)/internal/sys/programs.Version=$(VERSION) -X $(MODULE)/internal/sys/programs.Commit=$(COMMIT)
# The tag leaves out a Markdown library that would be initialised at every start.
GOBUILD := CGO_ENABLED=0 go build -tags urfave_cli_no_docs -trimpath -buildvcs=false -ldflags '$(LDFLAGS)'
PROGRAMS := ./cmd/davit ./cmd/davit-hook ./cmd/davit-runtime
# The race detector needs cgo. By default it also waits a second whenever a program exits, and the tests run hundreds.
# `make lint` runs vet.
RACE_TEST := CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -vet=off
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=CI,DAVIT_TOOLS env "PATH=$$PATH:/usr/sbin:/sbin")

# The groups in scripts/setup.d that `make test` needs. Files in make/ add theirs.
TEST_SETUP := containers monitoring

.PHONY: build help setup test test-quick test-race lint changelog clean
build: ## Build the programs into bin/
	$(GOBUILD) -o bin/ $(PROGRAMS)

include $(sort $(wildcard make/*.mk))

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "  %-15s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: ## Install what the tests need, saying so first
	@scripts/setup $(TEST_SETUP)

test: setup ## Run the tests on simulated hosts, real containers included
	$(AS_ROOT) go test -count=1 -timeout 40m -skip '^TestDocker26' $$(go list ./... | grep -v -e /tests/drivers -e /tests/vm -e /tests/current)
	@scripts/left-out

test-quick: ## Run the unit tests only
	go test $$(go list ./... | grep -v /tests/)

test-race: ## Run the unit tests with the race detector
	$(AS_ROOT) env $(RACE_TEST) $$(go list ./... | grep -v /tests/)

lint: ## Run go vet and golangci-lint, and compare the exported API with the released one
	@scripts/setup lint
	go vet ./...
	$(DAVIT_TOOLS)/lint/bin/golangci-lint run ./...
	scripts/check-api
	scripts/changelog | diff CHANGELOG.md -

changelog: ## Make CHANGELOG.md from packaging/changelog.yaml
	scripts/changelog >CHANGELOG.md

clean: ## Remove what was built
	rm -rf bin dist out
