# What `make packages` needs.
tool nfpm env GOBIN="$tools/nfpm" CGO_ENABLED=0 go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
