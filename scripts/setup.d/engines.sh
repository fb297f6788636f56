# The engines that people run today. They take minutes to get, so only `make test-engines` needs them.

build_docker29() {
	local module=github.com/moby/moby/v2
	CGO_ENABLED=0 go_ldflags="-s -w -X $module/dockerversion.Version=29.7.2" go_build "$module@v2.0.0-beta.23" \
		"$module/cmd/dockerd" "$module/cmd/docker-proxy"
}

debian debian-archive-keyring rootlesskit
if command -v apt-get >/dev/null; then
	tool docker28 unpack_from sid "$(dpkg --print-architecture)" docker.io docker-cli containerd docker-compose
fi
conda docker-clients 'docker-cli=29' 'docker-compose=5' docker-buildx
conda apptainer 'apptainer=1.4'
tool docker29 build_docker29
