# Any vendor's accelerator with at least 40 GiB.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: by-memory
spec:
  spec:
    devices:
      requests:
        - name: accelerator
          exactly:
            deviceClassName: accelerator.davit.dev
            selectors:
              # Not every driver reports memory, and reading what is absent is an error.
              - cel:
                  expression: >-
                    'memory' in device.capacity['dra.davit.dev'] &&
                    device.capacity['dra.davit.dev'].memory.compareTo(quantity('40Gi')) >= 0
---
apiVersion: v1
kind: Pod
metadata:
  name: by-memory
spec:
  restartPolicy: Never
  resourceClaims:
    - name: devices
      resourceClaimTemplateName: by-memory
  containers:
    - name: main
      image: docker.io/library/debian:12-slim
      command: [find, /dev, /.davit, -not, -type, d]
      resources:
        claims:
          - name: devices
