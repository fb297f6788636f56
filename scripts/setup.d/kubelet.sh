# The network drivers that the Debian 12 guest lacks, and needs to be a Kubernetes node. The group vm comes first.

unpack_network_modules() (
	mkdir -p "$dest/package"
	cd "$dest/package"
	apt_update
	if ! apt-get -qq -o APT::Sandbox::User=root download "linux-image-$1"; then
		echo "setup: apt has no linux-image-$1, the guest's kernel; use a Debian 12 machine," \
			"or if the guest is old, remove $tools/guest-12* and try again" >&2
		exit 1
	fi
	dpkg-deb --fsys-tarfile ./*.deb |
		tar -x -C "$dest" --transform='s,.*/,,' --wildcards '*/veth.ko' '*/virtio_net.ko' '*/net_failover.ko'
	rm -r "$PWD"
)

if [ -e "$tools/guest-12/disk" ]; then
	kernel=$(PATH=$PATH:/usr/sbin debugfs -R 'ls /lib/modules' "$tools/guest-12/disk" 2>/dev/null | grep -o '[^ ]*-amd64')
	tool "guest-network-$kernel" unpack_network_modules "$kernel"
	ln -sfn "guest-network-$kernel" "$tools/guest-network"
fi
