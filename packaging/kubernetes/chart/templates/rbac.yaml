{{- $name := include "davit.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
{{- if include "davit.usesAPI" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  {{- if eq .Values.mode "dra" }}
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
  {{- end }}
  {{- if eq (include "davit.labels" .) "api" }}
  # policy.yaml limits this to the driver's labels on the pod's own node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
