# The real Level Zero loaders, old and new, the vendors' headers that a registry has, and arm64 under emulation.
debian libze1 libze-dev qemu-user graphviz
[ "$(uname -m)" = aarch64 ] || debian gcc-aarch64-linux-gnu libc6-dev-arm64-cross
conda level-zero level-zero
conda cuda-headers cuda-nvml-dev cuda-cudart-dev
