.PHONY: test-engines
test-engines: ## Test with Docker 28 and 29, ctr and Apptainer
	@scripts/setup containers daemons engines
	$(AS_ROOT) go test -count=1 -timeout 30m ./tests/current
