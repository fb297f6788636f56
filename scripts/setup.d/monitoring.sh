# A real Prometheus, and its promtool. Unpacking them starts no service.

debian debian-archive-keyring
if command -v apt-get >/dev/null; then
	tool prometheus unpack_from bookworm "$(dpkg --print-architecture)" prometheus
fi
