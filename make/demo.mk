.PHONY: demo
demo: build ## Run real podman containers on simulated hosts
	@scripts/setup containers
	$(GOBUILD) -o out/ ./tests/sim/simhost
	$(AS_ROOT) scripts/demo
