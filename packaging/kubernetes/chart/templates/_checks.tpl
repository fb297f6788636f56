{{/* Refuses settings that would have no effect. The schema could too, but it cannot say what to do. */}}
{{- define "davit.check" -}}
{{- $dra := .Values.dra }}
{{- if eq .Values.mode "dra" }}
  {{- $version := .Capabilities.KubeVersion.Version }}
  {{- if semverCompare "<1.34.0-0" $version }}
    {{- fail (print "mode dra needs Kubernetes 1.34, not " $version
      "; set mode=device-plugin, or give helm template your --kube-version") }}
  {{- end }}
  {{- if .Values.sharing }}
    {{- fail "sharing has no effect in mode dra; set mode=device-plugin, or use dra.memoryShares" }}
  {{- end }}
{{- else }}
  {{- $changed := dict "classes" (not $dra.classes) "memoryShares" $dra.memoryShares
    "extendedResources" (or $dra.extendedResources.enabled $dra.extendedResources.names) }}
  {{- range $name, $isChanged := $changed }}
    {{- if $isChanged }}
      {{- fail (print "dra." $name " has no effect in mode device-plugin; remove it, or set mode=dra") }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and $dra.extendedResources.names (not $dra.extendedResources.enabled) }}
  {{- fail "dra.extendedResources.names has no effect; set dra.extendedResources.enabled=true" }}
{{- end }}
{{- if and .Values.featuresDir (ne (include "davit.labels" .) "nfd") }}
  {{- fail "featuresDir has no effect; set labels=nfd" }}
{{- end }}
{{- if hasKey (.Values.podLabels | default dict) "app.kubernetes.io/name" }}
  {{- fail "podLabels cannot set app.kubernetes.io/name, by which the DaemonSet finds its pods; take another key" }}
{{- end }}
{{- end }}
