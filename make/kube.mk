# cmd/davit-kube is a module of its own, which ./... does not reach.
IMAGE  ?= localhost/davit-kube:$(VERSION)
ENGINE ?= podman

.PHONY: build-kube image-kube manifests test-kube test-quick-kube test-race-kube lint-kube
build-kube: ## Build the Kubernetes driver into bin/
	cd cmd/davit-kube && $(GOBUILD) -o ../../bin/ .

image-kube: ## Build the Kubernetes driver's image, named IMAGE
	$(ENGINE) build -f packaging/kubernetes/Containerfile --build-arg VERSION=$(VERSION) --build-arg COMMIT=$(COMMIT) -t $(IMAGE) .

manifests: ## Make the plain Kubernetes manifests from the Helm chart
	@scripts/setup kube
	packaging/kubernetes/render $(DAVIT_TOOLS)/helm/bin/helm packaging/kubernetes

test-kube: ## Test the Kubernetes driver against a real control plane
	@scripts/setup containers daemons kube
	cd cmd/davit-kube && $(AS_ROOT) env CGO_ENABLED=0 go test -count=1 -timeout 20m ./...

test-quick-kube:
	cd cmd/davit-kube && CGO_ENABLED=0 go test . ./internal/...

test-race-kube:
	cd cmd/davit-kube && $(AS_ROOT) env $(RACE_TEST) ./internal/...

lint-kube:
	@scripts/setup lint
	cd cmd/davit-kube && export CGO_ENABLED=0 && go vet ./... && $(DAVIT_TOOLS)/lint/bin/golangci-lint run ./...

test: test-kube
test-quick: test-quick-kube
test-race: test-race-kube
lint: lint-kube
