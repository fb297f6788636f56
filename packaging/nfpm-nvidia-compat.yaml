# The optional package that takes nvidia-container-toolkit's place. See ../nfpm.yaml.
name: davit-nvidia-compat
arch: all
version: ${VERSION}
release: 1
section: admin
priority: optional
maintainer: The Davit project <davit-project@users.noreply.github.com>
homepage: https://github.com/davit-project/davit
license: Apache-2.0
changelog: packaging/changelog.yaml
description: |-
  Davit under the program names of NVIDIA's container toolkit
  Docker's --gpus flag, k3s, enroot, LXC, install scripts, CDI specs and
  existing engine configs call these names. With this package they get Davit.

depends: [davit]
provides: &toolkit
  - nvidia-container-toolkit
  - nvidia-container-toolkit-base
  - nvidia-container-runtime
  - nvidia-container-runtime-hook
  - libnvidia-container-tools
conflicts: *toolkit

contents:
  - {src: davit-runtime, dst: /usr/bin/nvidia-container-runtime, type: symlink}
  - {src: davit-hook, dst: /usr/bin/nvidia-container-runtime-hook, type: symlink}
  - {src: davit-runtime, dst: /usr/bin/nvidia-container-runtime.cdi, type: symlink}
  - {src: davit-runtime, dst: /usr/bin/nvidia-container-runtime.legacy, type: symlink}
  - {src: davit-hook, dst: /usr/bin/nvidia-container-toolkit, type: symlink}
  - {src: davit-hook, dst: /usr/bin/nvidia-container-cli, type: symlink}
  - {src: davit, dst: /usr/bin/nvidia-ctk, type: symlink}
  # From 29.2, a Docker that finds this name first tries CDI for --gpus, which Davit's spec serves.
  - {src: davit-hook, dst: /usr/bin/nvidia-cdi-hook, type: symlink}
  - {src: davit-nvidia-compat.1.gz, dst: /usr/share/man/man1/nvidia-ctk.1.gz, type: symlink}
  - {packager: deb, src: davit-nvidia-compat.1.gz, dst: /usr/share/man/man1/nvidia-cdi-hook.1.gz, type: symlink}
  - {src: davit-nvidia-compat.1.gz, dst: /usr/share/man/man1/nvidia-container-cli.1.gz, type: symlink}
  - {packager: deb, src: davit-runtime.1.gz, dst: /usr/share/man/man1/nvidia-container-runtime.cdi.1.gz, type: symlink}
  - {packager: deb, src: davit-runtime.1.gz, dst: /usr/share/man/man1/nvidia-container-runtime.legacy.1.gz, type: symlink}
  - {packager: deb, src: davit-hook.1.gz, dst: /usr/share/man/man1/nvidia-container-toolkit.1.gz, type: symlink}
  - {packager: deb, src: davit-runtime.1.gz, dst: /usr/share/man/man1/nvidia-container-runtime.1.gz, type: symlink}
  - {packager: deb, src: davit-hook.1.gz, dst: /usr/share/man/man1/nvidia-container-runtime-hook.1.gz, type: symlink}
  - {packager: deb, src: packaging/copyright, dst: /usr/share/doc/davit-nvidia-compat/copyright, file_info: {mode: 0644}}

scripts:
  preremove: ${SCRIPTS}/compat-preremove

overrides:
  deb:
    # Not for rpm, where this would mean Obsoletes, and swap the toolkit out unasked.
    replaces: *toolkit
    scripts:
      postinstall: ${SCRIPTS}/compat-postinstall

rpm:
  buildhost: davit.invalid
  group: System Environment/Base
  scripts:
    # rpm erases the toolkit only after it has installed this package.
    posttrans: ${SCRIPTS}/compat-postinstall
