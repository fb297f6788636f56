# QEMU, and the Debian guests that tests/vm boots.

build_guest() {
	apt_update
	mkdir -p "$dest"
	as_root unshare --mount --pid --fork "$here/../tests/vm/guest/build" "$1" "$dest"
	# What an earlier version of the recipe made is of no more use.
	find "$tools" -maxdepth 1 -name "guest-$1-*" ! -path "$dest" -exec rm -rf {} +
}

build_dmem_kernel() {
	debian make flex bison bc libelf-dev xz-utils
	apt_update
	"$here/../tests/vm/dmem/build" "$dest"
	find "$tools" -maxdepth 1 -name 'dmem-kernel-*' ! -path "$dest" -exec rm -rf {} +
}

if command -v apt-get >/dev/null && [ "$(uname -m)" = x86_64 ]; then
	debian qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs cpio gcc libc6-dev
	recipe=$(cat "$here"/../tests/vm/guest/* | sha256sum | cut -c 1-12)
	for release in ${DAVIT_GUESTS:-12 13}; do
		tool "guest-$release-$recipe" build_guest "$release"
		ln -sfn "guest-$release-$recipe" "$tools/guest-$release"
	done
	if [[ ${DAVIT_GUESTS:-13} = *13* ]]; then
		recipe=$(cat "$here"/../tests/vm/dmem/* | sha256sum | cut -c 1-12)
		tool "dmem-kernel-$recipe" build_dmem_kernel
		ln -sfn "dmem-kernel-$recipe" "$tools/dmem-kernel"
	fi
else
	echo "setup: the guests need apt and x86-64, so their tests will skip" >&2
fi
