version: "2"
run:
  timeout: 15m
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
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
