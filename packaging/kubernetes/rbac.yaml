# Made from the chart by "make manifests". To change it, edit the chart.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: davit-kube
  namespace: "davit"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: davit-kube
rules:
  # policy.yaml limits the writes to the pod's own node.
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch, create, update, delete]
  # The kubelet names a claim, and the driver reads what was allocated.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  # The node owns its slices, so that they go when it goes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # policy.yaml limits this to the driver's labels on the pod's own node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: davit-kube
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: davit-kube
subjects:
  - kind: ServiceAccount
    name: davit-kube
    namespace: "davit"
