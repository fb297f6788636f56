# The real Level Zero loaders, old and new, the vendors' headers that a registry has, and arm64 under emulation.
debian libze1 libze-dev qemu-user graphviz
[ "$(uname -m)" = aarch64 ] || debian gcc-aarch64-linux-gnu libc6-dev-arm64-cross
conda level-zero level-zero
conda cuda-headers cuda-nvml-dev cuda-cudart-dev

# NVIDIA's Go bindings have a newer nvml.h than the CUDA packages, with the calls for memory limits.
copy_nvml_header() {
	module=github.com/NVIDIA/go-nvml@v0.13.4-1
	mkdir -p "$dest"
	dir=$(cd "$dest" && go mod download "$module" && go list -m -f '{{.Dir}}' "$module")
	install -m 644 "$dir/pkg/nvml/nvml.h" "$dest"
}
tool nvml-header copy_nvml_header

# Debian 12's Level Zero headers are older than zeInitDrivers and zesInit, so this unpacks Debian 13's.
# The machine's own apt state stays as it is.
unpack_level_zero_headers() (
	apt_update
	# shellcheck disable=SC2016 # apt expands this.
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
	mkdir -p "$dest/apt/lists/partial"
	cd "$dest/apt"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
	apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)")
	"${apt[@]}" update
	"${apt[@]}" download libze-dev/trixie
	dpkg-deb --extract libze-dev_*.deb "$dest"
	rm -rf "$dest/apt"
)

if command -v apt-get >/dev/null; then
	debian debian-archive-keyring
	tool level-zero-headers unpack_level_zero_headers
fi
