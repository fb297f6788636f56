{{- /* A class of the driver's devices whose attributes, as a, meet a condition. */}}
{{- define "davit.class" }}
---
# {{ .about }}
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: {{ .name }}.davit.dev
spec:
  {{- with .resource }}
  extendedResourceName: {{ . }}
  {{- end }}
  selectors:
    - cel:
        expression: >-
          device.driver == 'dra.davit.dev' && cel.bind(a, device.attributes['dra.davit.dev'],
          {{ .condition }})
{{- end }}

{{- if and (eq .Values.mode "dra") .Values.dra.classes }}
  {{- $rdma := "a.vendor == 'davit.dev' && a.class == 'rdma'" }}
  {{- template "davit.class" dict "name" "accelerator" "about" "Any device but a network card."
    "condition" (printf "!(%s)" $rdma) }}
  {{- template "davit.class" dict "name" "gpu" "about" "Any GPU, integrated ones and partitions included."
    "condition" "a.class == 'gpu'" }}
  {{- template "davit.class" dict "name" "npu" "about" "Any NPU, partitions included."
    "condition" "a.class == 'npu'" }}
  {{- template "davit.class" dict "name" "partition" "about" "A partition of any accelerator."
    "condition" (printf "a.partition && !(%s)" $rdma) }}
  {{- template "davit.class" dict "name" "rdma" "about" "An RDMA network card." "condition" $rdma }}
  {{- /* During an upgrade, some slices are still those of a driver that does not say what is integrated. */}}
  {{- $whole := "a.class == 'gpu' && !a.partition && 'integrated' in a && !a.integrated" }}
  {{- range list "NVIDIA" "AMD" "Intel" }}
    {{- template "davit.class" dict "name" (print (lower .) "-gpu") "about" (print "A whole, discrete " . " GPU.")
      "condition" (printf "a.vendor == '%s.com' && %s" (lower .) $whole) }}
  {{- end }}
{{- end }}

{{- if .Values.dra.extendedResources.enabled }}
  {{- $usual := list "nvidia.com/gpu" "amd.com/gpu" "gpu.intel.com/i915" "gpu.intel.com/xe" "npu.intel.com/accel"
    "huawei.com/Ascend910" "huawei.com/Ascend310P" "huawei.com/Ascend310" "huawei.com/npu" "habana.ai/gaudi"
    "aws.amazon.com/neuron" "qualcomm.com/qaic" "google.com/tpu" }}
  {{- range .Values.dra.extendedResources.names | default $usual }}
    {{- template "davit.class" dict "name" (print (regexReplaceAll "[^a-z0-9]+" (lower .) "-") ".resource")
      "about" (print "Serves pods that ask for " . ".") "resource" .
      "condition" (printf "'resourceName' in a && a.resourceName == '%s'" .) }}
  {{- end }}
{{- end }}
