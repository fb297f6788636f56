# An arm64 guest: QEMU, and Debian 12's kernel, shell, C library and runc.
debian qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross debian-archive-keyring cpio
if command -v apt-get >/dev/null; then
	tool arm64 unpack_from bookworm arm64 linux-image-cloud-arm64 busybox-static libc6 libc-bin libseccomp2 runc
fi
