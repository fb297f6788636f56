# Made from the chart by "make manifests". To change it, edit the chart.
# Any device but a network card.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: accelerator.davit.dev
spec:
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          !(a.vendor == 'davit.dev' && a.class == 'rdma'))
---
# Any GPU, integrated ones and partitions included.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.davit.dev
spec:
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          a.class == 'gpu')
---
# Any NPU, partitions included.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: npu.davit.dev
spec:
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          a.class == 'npu')
---
# A partition of any accelerator.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: partition.davit.dev
spec:
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          a.partition && !(a.vendor == 'davit.dev' && a.class == 'rdma'))
---
# An RDMA network card.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: rdma.davit.dev
spec:
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          a.vendor == 'davit.dev' && a.class == 'rdma')
---
# A whole, discrete NVIDIA GPU.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: nvidia-gpu.davit.dev
spec:
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          a.vendor == 'nvidia.com' && a.class == 'gpu' && !a.partition && 'integrated' in a && !a.integrated)
---
# A whole, discrete AMD GPU.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: amd-gpu.davit.dev
spec:
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          a.vendor == 'amd.com' && a.class == 'gpu' && !a.partition && 'integrated' in a && !a.integrated)
---
# A whole, discrete Intel GPU.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: intel-gpu.davit.dev
spec:
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          a.vendor == 'intel.com' && a.class == 'gpu' && !a.partition && 'integrated' in a && !a.integrated)
