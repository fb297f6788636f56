# `make packages` runs nfpm on this, after packaging/stage has laid the files out in ${STAGE}.
name: davit
arch: ${ARCH}
version: ${VERSION}
release: 1
section: admin
priority: optional
maintainer: The Davit project <davit-project@users.noreply.github.com>
homepage: https://github.com/davit-project/davit
license: Apache-2.0
changelog: packaging/changelog.yaml
description: |-
  Accelerators for containers, whoever made them
  Davit finds a host's GPUs and other accelerators, and describes them to
  container engines in Container Device Interface (CDI) specs. It includes an
  OCI hook and a runtime wrapper for engines without CDI.

contents:
  - {src: "${STAGE}/usr/bin/*", dst: /usr/bin/, expand: true}
  - {dst: /etc/davit, type: dir}
  - {dst: /etc/davit/config.d, type: dir}
  - {src: "${STAGE}/usr/share/davit/config.toml", dst: /etc/davit/config.toml, type: config|noreplace, expand: true}
  - {dst: /usr/share/davit, type: dir}
  - {src: "${STAGE}/usr/share/davit/hooks.d", dst: /usr/share/davit/hooks.d, type: tree, expand: true}
  - {src: "${STAGE}/usr/lib/systemd/system/davit.service", dst: /usr/lib/systemd/system/, expand: true}
  - {src: "${STAGE}/usr/share/containers", dst: /usr/share/containers, type: tree, expand: true}
  - {src: "${STAGE}/usr/lib/udev/rules.d/*", dst: /usr/lib/udev/rules.d/, expand: true}
  - {src: "${STAGE}/usr/share/bash-completion/completions/davit", dst: /usr/share/bash-completion/completions/, expand: true}
  - {src: "${STAGE}/usr/share/fish/vendor_completions.d/davit.fish", dst: /usr/share/fish/vendor_completions.d/, expand: true}

  - {packager: deb, src: "${STAGE}/usr/share/zsh/site-functions/_davit", dst: /usr/share/zsh/vendor-completions/, expand: true}
  - {packager: deb, src: "${STAGE}/usr/share/man/man1/*", dst: /usr/share/man/man1/, expand: true}
  - {packager: deb, src: "${STAGE}/usr/share/doc/davit/third-party-licenses.gz", dst: /usr/share/doc/davit/, expand: true}
  - {packager: deb, src: packaging/copyright, dst: /usr/share/doc/davit/copyright, file_info: {mode: 0644}}
  - {packager: deb, src: packaging/lint/lintian-overrides, dst: /usr/share/lintian/overrides/davit, file_info: {mode: 0644}}
  - {packager: rpm, src: "${STAGE}/usr/share/zsh/site-functions/_davit", dst: /usr/share/zsh/site-functions/, expand: true}
  - {packager: rpm, src: "${STAGE}/usr/lib/systemd/system-preset/*", dst: /usr/lib/systemd/system-preset/, expand: true}
  - {packager: rpm, dst: /usr/share/licenses/davit, type: dir}
  - {packager: rpm, src: LICENSE, dst: /usr/share/licenses/davit/LICENSE, type: license, file_info: {mode: 0644}}
  - {packager: rpm, src: "${STAGE}/usr/share/doc/davit/third-party-licenses.gz", dst: /usr/share/licenses/davit/third-party-licenses.gz, type: license, expand: true}
  # packaging/build lists the rpm's man pages here: nfpm expands no pattern for the type "doc".

scripts:
  postinstall: ${SCRIPTS}/postinstall
  preremove: ${SCRIPTS}/preremove
  postremove: ${SCRIPTS}/postremove

overrides:
  deb:
    depends: [libc6 (>= 2.28)]
  rpm:
    depends: [glibc >= 2.28, /bin/sh, coreutils, grep, sed]

rpm:
  buildhost: davit.invalid
  group: System Environment/Base
