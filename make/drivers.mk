.PHONY: test-drivers
test-drivers: ## Test on hosts made of the vendors' real packages, beside nvidia-container-toolkit
	@scripts/setup containers peer drivers nfpm
	$(AS_ROOT) go test -count=1 -timeout 20m ./tests/drivers
	$(AS_ROOT) go test -count=1 -timeout 20m -run '^TestDocker26' ./tests/engines
