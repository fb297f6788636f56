.PHONY: hardware-kit test-hardware
hardware-kit: ## Build out/hardware, which is all that test-hardware needs on a machine without Go or a network
	$(GOBUILD) -o out/hardware/ ./cmd/davit ./cmd/davit-hook ./tests/hardware

test-hardware: ## Check Davit against a real NVIDIA GPU; needs no network and no container engine
	@if GOPROXY=off go list -deps $(PROGRAMS) >/dev/null 2>&1; then $(MAKE) hardware-kit; \
	elif [ ! -x out/hardware/hardware ]; then $(MAKE) hardware-kit || \
		{ echo "run 'make hardware-kit' where Go has its modules, and copy out/hardware here" >&2; exit 1; }; fi
	out/hardware/hardware -save "$${OUT:-out}/list.json"
