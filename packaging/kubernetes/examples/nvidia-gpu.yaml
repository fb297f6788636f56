# One NVIDIA GPU, asked for as with NVIDIA's device plugin. It needs mode device-plugin, or dra.extendedResources.
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-gpu
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: docker.io/library/debian:12-slim
      command: [find, /dev, /.davit, -not, -type, d]
      resources:
        limits:
          nvidia.com/gpu: 1
