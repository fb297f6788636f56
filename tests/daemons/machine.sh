# The first process of a Machine. $1 is an empty directory. If there is a $2, it is a root directory
# that takes the place of this machine's, and the other arguments are directories that stay in sight.
set -eu
mount -t proc proc /proc
mount -t tmpfs scratch "$1"
cd "$1"

# These device nodes are an overlay's mark for "deleted": the real machine's engines stay out of sight.
mkdir -p upper/etc upper/var/lib
for hidden in etc/cdi etc/containerd etc/crio etc/davit etc/docker \
	var/lib/containerd var/lib/containers var/lib/davit var/lib/docker; do
	mknod "upper/$hidden" c 0 0
done
if [ $# = 1 ]; then
	# So do its other engines, its hooks and additions for podman, and an installed Davit or NVIDIA toolkit.
	for hidden in /etc/cni /etc/nvidia-container-runtime /etc/containers/containers.conf.d /etc/containers/networks \
		/etc/containers/oci /etc/containers/mounts.conf /usr/share/containers/oci /usr/share/containers/mounts.conf \
		/usr/*bin/containerd* /usr/*bin/crio /usr/*bin/ctr /usr/*bin/docker* /usr/*bin/k3s \
		/usr/*bin/davit* /usr/share/davit /usr/*bin/nvidia-c*; do
		if [ -e "$hidden" ]; then
			mkdir -p "upper${hidden%/*}"
			mknod "upper$hidden" c 0 0
		fi
	done
	for dir in etc opt usr var/cache var/lib var/log; do
		mkdir -p "upper/$dir" "work/$dir"
		mount -t overlay overlay -o "lowerdir=/$dir,upperdir=upper/$dir,workdir=work/$dir" "/$dir"
	done
fi

mkdir dev
mount -t tmpfs -o mode=755 dev dev
cp -ax /dev/. dev
mkdir -p dev/pts dev/shm
mount --bind /dev/pts dev/pts
mount -t tmpfs shm dev/shm
mount --no-mtab --move dev /dev
mount -t tmpfs -o mode=755 run /run
mkdir /run/home /run/lock

# crun refuses a mix of both cgroup versions.
if mountpoint -q /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi
busybox ip link set lo up

if [ $# -gt 1 ]; then
	mkdir root work
	mount -t overlay overlay -o "lowerdir=$2,upperdir=upper,workdir=work" root
	for dir in /dev /proc /run /sys; do mount --rbind "$dir" "root$dir"; done
	scratch=$1
	shift 2
	for dir in "$@" "$scratch"; do
		mkdir -p "root$dir"
		mount --bind "$dir" "root$dir"
	done
	cd root
	pivot_root . mnt
	umount --lazy /mnt
fi

# Collect orphans until the test closes standard input, or dies.
exec 3<&0
cat <&3 >/dev/null &
echo ready
wait $!
