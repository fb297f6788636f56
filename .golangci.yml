version: "2"
run:
  timeout: 15m
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    # Imports run cmd → hook, cdi, devices/probe → internal → devices, devices/rules.
    # Go itself keeps each program's internal packages from the others.
    depguard:
      rules:
        # Only main and the man pages know the command line.
        jobs:
          list-mode: lax
          files:
            - "${config-path}/cmd/davit/internal/**"
            - "!${config-path}/cmd/davit/internal/cli/*.go"
            - "!${config-path}/cmd/davit/internal/packagefiles/*.go"
          deny:
            - pkg: github.com/davit-project/davit/cmd/davit/internal/cli
        # The hook is a program of its own, which davit and davit-kube only name in specs.
        davit:
          list-mode: lax
          files:
            - "${config-path}/cmd/davit/**"
            - "${config-path}/cmd/davit-kube/**"
            - "${config-path}/cmd/internal/**"
            - "${config-path}/cdi/**"
            - "${config-path}/devices/**"
          deny:
            - pkg: github.com/davit-project/davit/hook
        # The hook starts for every container, so it links no back end and no spec writer.
        hook:
          list-mode: lax
          files:
            - "${config-path}/hook/**"
            - "${config-path}/cmd/davit-hook/**"
            - "${config-path}/cmd/davit-runtime/**"
            - "!$test"
          deny:
            - pkg: github.com/davit-project/davit/cdi
            - pkg: github.com/davit-project/davit/devices/probe
        # Specs are made from plain data.
        cdi:
          list-mode: lax
          files:
            - "${config-path}/cdi/**"
          deny:
            - pkg: github.com/davit-project/davit/devices/probe
        # A back end knows nothing of specs.
        backends:
          list-mode: lax
          files:
            - "${config-path}/devices/**"
          deny:
            - pkg: github.com/davit-project/davit/cdi
        # internal/ imports nothing above it.
        internal:
          list-mode: lax
          files:
            - "${config-path}/internal/**"
          deny:
            - pkg: github.com/davit-project/davit/cdi
            - pkg: github.com/davit-project/davit/cmd
            - pkg: github.com/davit-project/davit/devices/probe
            - pkg: github.com/davit-project/davit/hook
        # The model is plain data. It may use only the helpers for text and lists.
        model:
          list-mode: lax
          files:
            - "${config-path}/devices/*.go"
            - "${config-path}/devices/rules/**"
          deny:
            - pkg: github.com/davit-project/davit/devices/probe
            - pkg: github.com/davit-project/davit/devices/internal
            - pkg: github.com/davit-project/davit/internal/config
            - pkg: github.com/davit-project/davit/internal/driver
            - pkg: github.com/davit-project/davit/internal/request
            - pkg: github.com/davit-project/davit/internal/spec
            - pkg: github.com/davit-project/davit/internal/state
            - pkg: github.com/davit-project/davit/internal/sys
        # These know the operating system or text, and nothing of devices or specs.
        sys:
          list-mode: lax
          files:
            - "${config-path}/internal/sys/**"
            - "${config-path}/internal/text/**"
            - "${config-path}/internal/lists/**"
          deny:
            - pkg: github.com/davit-project/davit/devices
            - pkg: github.com/davit-project/davit/internal/config
            - pkg: github.com/davit-project/davit/internal/driver
            - pkg: github.com/davit-project/davit/internal/request
            - pkg: github.com/davit-project/davit/internal/spec
            - pkg: github.com/davit-project/davit/internal/state
    errcheck:
      exclude-functions:
        # Closing what was only read cannot lose data. Writers check their Close.
        - (io.Closer).Close
        - (*os.File).Close
        - golang.org/x/sys/unix.Close
        # Terminal output has nowhere to report a failure.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
