# A partition of any accelerator.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: partition
spec:
  spec:
    devices:
      requests:
        - name: part
          exactly:
            deviceClassName: partition.davit.dev
---
apiVersion: v1
kind: Pod
metadata:
  name: partition
spec:
  restartPolicy: Never
  resourceClaims:
    - name: devices
      resourceClaimTemplateName: partition
  containers:
    - name: main
      image: docker.io/library/debian:12-slim
      command: [find, /dev, /.davit, -not, -type, d]
      resources:
        claims:
          - name: devices
