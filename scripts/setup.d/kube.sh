# The control plane and kubectl that the Kubernetes driver is tested against.
conda kube 'kubernetes-server=1.34.3' 'kubernetes-client=1.34.3' 'etcd=3.4.16'
