# A GPU and an RDMA network card under one PCIe root, so that their traffic stays off the link between sockets.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: gpu-and-nic
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.davit.dev
        - name: nic
          exactly:
            deviceClassName: rdma.davit.dev
      constraints:
        - matchAttribute: resource.kubernetes.io/pcieRoot
---
apiVersion: v1
kind: Pod
metadata:
  name: gpu-and-nic
spec:
  restartPolicy: Never
  resourceClaims:
    - name: devices
      resourceClaimTemplateName: gpu-and-nic
  containers:
    - name: main
      image: docker.io/library/debian:12-slim
      command: [find, /dev, /.davit, -not, -type, d]
      resources:
        claims:
          - name: devices
