{{/* The name of a release's objects, which also selects its pods. */}}
{{- define "davit.name" -}}
{{- if hasPrefix "davit" .Release.Name }}{{ .Release.Name }}{{ else }}davit-{{ .Release.Name }}{{ end -}}
{{- end }}

{{/* The driver's name to the API server. */}}
{{- define "davit.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "davit.name" . }}
{{- end }}

{{- define "davit.labels" -}}
{{ .Values.labels | default "off" }}
{{- end }}

{{/* Not empty if the driver talks to the API server. */}}
{{- define "davit.usesAPI" -}}
{{- if or (eq .Values.mode "dra") (eq (include "davit.labels" .) "api") }}yes{{ end -}}
{{- end }}

{{/*
Not empty if the cluster has admission policies, and tokens that name a pod's node. Both came with 1.30.
The list of APIs would be no guide: helm template does not know it, and would leave the policies out.
*/}}
{{- define "davit.hasPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}yes{{ end -}}
{{- end }}
