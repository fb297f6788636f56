version: "2"
run:
  timeout: 15m
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    # The layers: cli, then app, then spec and driver, then sys. Each imports only those after it.
    depguard:
      rules:
        # Only the davit program and its man pages know the command line. That goes for kube too.
        cli:
          list-mode: lax
          files:
            - "$all"
            - "!${config-path}/cmd/davit/*.go"
            - "!${config-path}/packaging/generate/*.go"
            - "!${config-path}/internal/cli/*.go"
          deny:
            - pkg: github.com/davit-project/davit/internal/cli
        # The libraries, and everything that app is built on.
        below-app:
          list-mode: lax
          files:
            - "${config-path}/cdi/**"
            - "${config-path}/devices/**"
            - "${config-path}/internal/config/**"
            - "${config-path}/internal/holds/**"
            - "${config-path}/internal/limits/**"
            - "${config-path}/internal/lists/**"
            - "${config-path}/internal/partitionstate/**"
            - "${config-path}/internal/request/**"
            - "${config-path}/internal/spec/**"
            - "${config-path}/internal/text/**"
            - "${config-path}/internal/version/**"
            - "${config-path}/internal/driver/**"
          deny:
            - pkg: github.com/davit-project/davit/internal/app
            - pkg: github.com/davit-project/davit/hook
        # sys knows the operating system, and nothing of devices or specs.
        sys:
          list-mode: lax
          files:
            - "${config-path}/internal/sys/**"
          deny:
            - pkg: github.com/davit-project/davit/cdi
            - pkg: github.com/davit-project/davit/devices
            - pkg: github.com/davit-project/davit/hook
            - pkg: github.com/davit-project/davit/internal/app
            - pkg: github.com/davit-project/davit/internal/config
            - pkg: github.com/davit-project/davit/internal/driver
            - pkg: github.com/davit-project/davit/internal/request
            - pkg: github.com/davit-project/davit/internal/spec
        # The hook starts for every container, and loads no vendor code.
        hook:
          list-mode: lax
          files:
            - "${config-path}/hook/**"
            - "${config-path}/cmd/davit-hook/**"
            - "${config-path}/cmd/davit-runtime/**"
          deny:
            - pkg: github.com/davit-project/davit/internal/app
            - pkg: github.com/davit-project/davit/devices/probe
            - pkg: github.com/davit-project/davit/devices/internal
        # What the hook imports must not bring the back ends in either.
        hook-libraries:
          list-mode: lax
          files:
            - "${config-path}/cdi/**"
            - "${config-path}/internal/config/**"
            - "${config-path}/internal/holds/**"
            - "${config-path}/internal/request/**"
            - "${config-path}/internal/spec/**"
            - "${config-path}/internal/text/**"
            - "${config-path}/internal/driver/**"
          deny:
            - pkg: github.com/davit-project/davit/devices/probe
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
