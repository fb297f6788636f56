TEST_SETUP += peer

.PHONY: bench
bench: build ## Time starts and generate beside nvidia-container-toolkit (BENCH=-help lists the options)
	@scripts/setup containers daemons peer drivers bench
	$(GOBUILD) -o out/ ./tests/bench ./tests/bench/floor
	$(AS_ROOT) unshare --mount out/bench $(BENCH)
