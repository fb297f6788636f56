# nvidia-container-toolkit, to compare contents and speed with.
peer=github.com/NVIDIA/nvidia-container-toolkit
debian gcc libc6-dev
CGO_ENABLED=1 CGO_CFLAGS="-O2 -w" tool peer go_build $peer@v1.20.2 $peer/cmd/nvidia-ctk $peer/cmd/nvidia-cdi-hook $peer/cmd/nvidia-container-runtime
