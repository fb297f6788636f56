# Engines that tests start as private daemons, and newer runtimes than Debian has.

# unpack_debs PACKAGE...: unpacks Debian packages into $dest without installing them,
# so that no service is enabled and no program of the machine is replaced.
unpack_debs() (
	mkdir -p "$dest/debs"
	cd "$dest/debs"
	apt_update
	apt-get -qq -o APT::Sandbox::User=root download "$@"
	for deb in *.deb; do dpkg-deb -x "$deb" "$dest"; done
	rm -r "$dest/debs"
)

build_containerd() {
	local module=github.com/containerd/containerd/v2
	CGO_ENABLED=0 go_ldflags="-s -w" go_build "$module@v2.4.2" \
		"$module/cmd/containerd" "$module/cmd/ctr" "$module/cmd/containerd-shim-runc-v2"
}

debian runc busybox-static libdevmapper1.02.1
if command -v apt-get >/dev/null; then
	tool docker unpack_debs docker.io containerd
	tool acl unpack_debs acl
fi
conda podman5 'podman=5' 'runc>=1.4' 'crun>=1.27'
# The release that reads only /etc/cdi.
conda podman5.5 'podman=5.5'
tool containerd build_containerd
