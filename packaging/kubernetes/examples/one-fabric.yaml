# Four accelerators that one fabric joins.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: one-fabric
spec:
  spec:
    devices:
      requests:
        - name: accelerators
          exactly:
            deviceClassName: accelerator.davit.dev
            count: 4
      constraints:
        - matchAttribute: dra.davit.dev/linkGroup
---
apiVersion: v1
kind: Pod
metadata:
  name: one-fabric
spec:
  restartPolicy: Never
  resourceClaims:
    - name: devices
      resourceClaimTemplateName: one-fabric
  containers:
    - name: main
      image: docker.io/library/debian:12-slim
      command: [find, /dev, /.davit, -not, -type, d]
      resources:
        claims:
          - name: devices
