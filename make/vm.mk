.PHONY: test-vm test-vm-quick test-kubelet
test-vm: ## Test the packages on booted Debian 12 and 13 guests, under emulation
	@scripts/setup nfpm vm arm64
	$(AS_ROOT) go test -count=1 -timeout 240m -v -skip '^TestKubelet$$' ./tests/vm

test-vm-quick: ## A part of test-vm that takes minutes: one Debian 12 guest
	@DAVIT_GUESTS=12 scripts/setup nfpm vm
	$(AS_ROOT) go test -count=1 -timeout 20m -v -short -run '^TestHost$$/^debian12$$' ./tests/vm

test-kubelet: ## Test the Kubernetes driver's image and chart with a real kubelet, in a Debian 12 guest
	@DAVIT_GUESTS=12 scripts/setup containers daemons drivers kube vm kubelet monitoring
	cd cmd/davit-kube && go mod download
	$(AS_ROOT) go test -count=1 -timeout 120m -v -run '^TestKubelet$$' ./tests/vm
