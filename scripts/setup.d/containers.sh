# Real containers on a simulated host.
debian gcc libc6-dev podman runc crun uidmap catatonit busybox-static musl musl-tools strace
