TEST_SETUP += nfpm packages

PREFIX  ?= /usr/local
DESTDIR ?=
ARCHES  ?= amd64 arm64
DIST    ?= dist
PACKAGE_WORK ?= out/packages
# Every time stamp in a package is the commit's, so that two builds are the same bytes.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 1)

INSTALLED := bin/davit bin/davit-hook bin/davit-runtime share/davit share/doc/davit \
	share/man/man1/davit.1.gz share/man/man1/davit-*.1.gz share/bash-completion/completions/davit \
	share/zsh/site-functions/_davit share/fish/vendor_completions.d/davit.fish lib/udev/rules.d/90-davit.rules \
	lib/systemd/system/davit.service lib/systemd/system/davit-metrics.service lib/systemd/system-preset/80-davit.preset \
	share/containers/systemd/container.d/50-davit.conf
# The first release enabled the service by this link.
INSTALLED += lib/systemd/system/multi-user.target.wants/davit.service
# Only an installation that the whole system uses gets a file in /etc, or has engines pointing at it.
SYSTEM_WIDE := $(filter /usr /usr/ /usr/local /usr/local/,$(PREFIX))
ETC_CONFIG  := $(DESTDIR)/etc/davit/config.toml

.PHONY: packages install uninstall
packages: ## Build deb, rpm and tarball, with SBOM and checksums, into dist/
	@scripts/setup nfpm
	rm -rf "$(PACKAGE_WORK)" "$(DIST)"/davit*
	mkdir -p "$(DIST)"
	set -e; for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(GOBUILD) -o "$(PACKAGE_WORK)/$$arch/bin/" $(PROGRAMS); \
		VERSION=$(VERSION) SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) WORK="$(PACKAGE_WORK)" DIST="$(DIST)" \
			NFPM="$(DAVIT_TOOLS)/nfpm/nfpm" packaging/build $$arch; \
	done
	cd "$(DIST)" && sha256sum davit* | LC_ALL=C sort -k 2 >SHA256SUMS

install: build ## Install below PREFIX (/usr/local), inside DESTDIR
	rm -rf out/generated
	VERSION=$(VERSION) go run ./cmd/davit/internal/packagefiles bin out/generated
	packaging/stage bin out/generated "$(PREFIX)" "$(DESTDIR)"
ifneq ($(SYSTEM_WIDE),)
	test -e "$(ETC_CONFIG)" || install -D -m 644 packaging/config.toml "$(ETC_CONFIG)"
ifeq ($(DESTDIR),)
	@echo "Now run: systemctl enable davit && systemctl restart davit   (without systemd: davit generate)"
endif
endif

uninstall: ## Remove what install put there, except an edited config
ifneq ($(SYSTEM_WIDE),)
ifeq ($(DESTDIR),)
	test ! -e "$(PREFIX)/share/davit/preremove" || "$(PREFIX)/share/davit/preremove" remove
endif
	if cmp -s "$(DESTDIR)$(PREFIX)/share/davit/config.toml" "$(ETC_CONFIG)"; then \
		rm "$(ETC_CONFIG)" && rmdir --ignore-fail-on-non-empty "$(DESTDIR)/etc/davit"; \
	fi
endif
	rm -rf $(addprefix "$(DESTDIR)$(PREFIX)"/,$(INSTALLED))
