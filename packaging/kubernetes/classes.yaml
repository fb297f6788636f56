# Any device, GPUs, NPUs, and partitions of either. A claim narrows a class with selectors of its own.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: accelerator.davit.dev
spec:
  selectors:
    - cel:
        expression: device.driver == 'dra.davit.dev'
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.davit.dev
spec:
  selectors:
    - cel:
        expression: device.driver == 'dra.davit.dev' && device.attributes['dra.davit.dev'].class == 'gpu'
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: npu.davit.dev
spec:
  selectors:
    - cel:
        expression: device.driver == 'dra.davit.dev' && device.attributes['dra.davit.dev'].class == 'npu'
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: partition.davit.dev
spec:
  selectors:
    - cel:
        expression: device.driver == 'dra.davit.dev' && device.attributes['dra.davit.dev'].partition
