apiVersion: v2
name: davit-kube
description: Gives every vendor's accelerators to pods, through Dynamic Resource Allocation or as a device plugin
version: 0.3.0
appVersion: 0.3.0
# The first release whose kubelet takes CDI names from a device plugin without a feature gate.
kubeVersion: ">=1.29.0-0"
