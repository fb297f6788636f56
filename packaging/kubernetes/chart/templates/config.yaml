{{- with .Values.sharing -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "davit.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
data:
  plugin.yaml: |
    version: v1
    sharing:
      {{- toYaml . | nindent 6 }}
{{- end }}
