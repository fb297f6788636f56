if command -v micromamba >/dev/null; then
	conda lint golangci-lint=2.12.2
else
	tool lint env GOBIN="$tools/lint/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
fi
tool apidiff env GOBIN="$tools/apidiff" go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
