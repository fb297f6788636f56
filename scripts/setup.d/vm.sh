# QEMU, and the Debian guests that tests/vm boots.

build_guest() {
	apt_update
	mkdir -p "$dest"
	as_root unshare --mount --pid --fork "$here/../tests/vm/guest/build" "$1" "$dest"
	# What an earlier version of the recipe made is of no more use.
	find "$tools" -maxdepth 1 -name "guest-$1-*" ! -path "$dest" -exec rm -rf {} +
}

if command -v apt-get >/dev/null && [ "$(uname -m)" = x86_64 ]; then
	debian qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs cpio gcc libc6-dev
	recipe=$(cat "$here"/../tests/vm/guest/* | sha256sum | cut -c 1-12)
	for release in ${DAVIT_GUESTS:-12 13}; do
		tool "guest-$release-$recipe" build_guest "$release"
		ln -sfn "guest-$release-$recipe" "$tools/guest-$release"
	done
else
	echo "setup: the guests need apt and x86-64, so their tests will skip" >&2
fi
