# What installs and checks the packages.
debian rpm cpio lintian rpmlint udev systemd man-db zsh fish
# RHEL 8's C library, to run the programs on.
[ "$(uname -m)" != x86_64 ] || conda glibc-2.28 sysroot_linux-64=2.28
