# The control plane, kubectl and helm that the Kubernetes driver is tested against.
conda kube 'kubernetes-server=1.34.3' 'kubernetes-client=1.34.3' 'etcd=3.4.16'
conda helm 'kubernetes-helm=3.19.0'
# The oldest release that the chart installs on.
conda kube-1.29 'kubernetes-server=1.29.4'
