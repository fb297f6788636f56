# Hosts with the vendors' real packages, real container roots, and Docker 26.

build_driver_roots() {
	apt_update
	if ! as_root unshare --mount --pid --fork "$here/build-driver-roots" "$dest"; then
		as_root rm -rf "$dest"
		return 1
	fi
	# The directory is root's now, and `tool` leaves its mark there.
	as_root chown "$(id -u)" "$dest"
}

if command -v apt-get >/dev/null && [ "$(uname -m)" = x86_64 ]; then
	debian mmdebstrap apt-utils debian-archive-keyring
	tool drivers build_driver_roots
	conda compose 'docker-compose=2.26'
else
	echo "setup: the real driver packages need apt and x86-64, so their tests will skip" >&2
fi
