# 10 GiB of a GPU's memory. It needs dra.memoryShares, and the feature gate DRAConsumableCapacity.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: memory-share
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.davit.dev
            selectors:
              # A device that is not offered in parts would be given whole.
              - cel:
                  expression: device.allowMultipleAllocations
            capacity:
              requests:
                memory: 10Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: memory-share
spec:
  restartPolicy: Never
  resourceClaims:
    - name: devices
      resourceClaimTemplateName: memory-share
  containers:
    - name: main
      image: docker.io/library/debian:12-slim
      command: [find, /dev, /.davit, -not, -type, d]
      resources:
        claims:
          - name: devices
