{{- include "davit.check" . }}
{{- $name := include "davit.name" . }}
{{- $labels := include "davit.labels" . }}
{{- $kubeletDir := clean .Values.kubeletDir }}
{{- $featuresDir := .Values.featuresDir | default "/etc/kubernetes/node-feature-discovery/features.d" }}

{{- /* The directories that have the same path in the pod as on the node. */}}
{{- $directories := list
  (dict "name" "specs" "path" "/run/cdi" "type" "DirectoryOrCreate")
  (dict "name" "hook" "path" (clean .Values.hookDir) "type" "DirectoryOrCreate")
  (dict "name" "plugin" "path" (print $kubeletDir "/plugins/dra.davit.dev") "type" "DirectoryOrCreate") }}
{{- $ofKubelet := dict "registry" "plugins_registry" "pod-resources" "pod-resources" }}
{{- if eq .Values.mode "device-plugin" }}
  {{- $ofKubelet = dict "device-plugins" "device-plugins" "pod-resources" "pod-resources" }}
{{- end }}
{{- range $volume, $directory := $ofKubelet }}
  {{- /* The kubelet makes these. If one is missing, kubeletDir is wrong, and the pod's events say so. */}}
  {{- $directories = append $directories (dict "name" $volume "path" (print $kubeletDir "/" $directory) "type" "Directory") }}
{{- end }}
{{- if eq $labels "nfd" }}
  {{- $directories = append $directories (dict "name" "features" "path" $featuresDir "type" "DirectoryOrCreate") }}
{{- end }}

{{- $annotations := .Values.podAnnotations | default dict }}
{{- with .Values.sharing }}
  {{- /* The driver reads its config once, so a change has to replace the pods. */}}
  {{- $annotations = merge (dict "checksum/plugin-config" (toYaml . | sha256sum)) $annotations }}
{{- end -}}

apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  {{- with .Values.updateStrategy }}
  updateStrategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $name }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ not (empty (include "davit.usesAPI" .)) }}
      {{- range $key := list "priorityClassName" "nodeSelector" "affinity" "tolerations" "imagePullSecrets" }}
      {{- with get $.Values $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and (eq .Values.mode "device-plugin") (not .Values.affinity) }}
      # The GPU Operator changes this label's value while it upgrades the driver or changes the MIG mode.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: nvidia.com/gpu.deploy.client, operator: DoesNotExist}]
              - matchExpressions: [{key: nvidia.com/gpu.deploy.client, operator: In, values: ["true"]}]
      {{- end }}
      # The metrics need the node's process IDs, to tell which containers run and what they use.
      hostPID: true
      containers:
        - name: davit-kube
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --mode={{ .Values.mode }}
            - --root=/host
            - --host-root=/
            - {{ print "--kubelet-dir=" $kubeletDir | toYaml }}
            - {{ print "--hook-dir=" (clean .Values.hookDir) | toYaml }}
            - --listen=:{{ .Values.metrics.port }}
            - --interval={{ .Values.interval }}
            - --mig-strategy={{ .Values.migStrategy }}
            - --amd-naming={{ .Values.amdNaming }}
            - --rdma={{ .Values.rdma }}
            - --tiles={{ .Values.tiles }}
            - --fault-events={{ .Values.faultEvents }}
            - --labels={{ $labels }}
            {{- if eq $labels "nfd" }}
            - {{ print "--features-dir=" $featuresDir | toYaml }}
            {{- end }}
            {{- if .Values.sharing }}
            - --plugin-config=/etc/davit-kube/plugin.yaml
            {{- end }}
            {{- if .Values.dra.memoryShares }}
            - --memory-shares
            {{- end }}
            {{- range $flag, $isOn := dict "verbose" .Values.verbose "dcgm-names" .Values.metrics.dcgmNames
              "processes" .Values.metrics.processes "mofed-enabled" .Values.mofedEnabled
              "gds-enabled" .Values.gdsEnabled "gdrcopy-enabled" .Values.gdrcopyEnabled }}
            {{- if $isOn }}
            - --{{ $flag }}
            {{- end }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          {{- range $probe, $timing := .Values.probes }}
          {{ $probe }}Probe:
            httpGet: {port: metrics, path: {{ eq $probe "readiness" | ternary "/readyz" "/healthz" }}}
            {{- range $key, $value := $timing }}
            {{ $key }}: {{ $value }}
            {{- end }}
          {{- end }}
          # Vendor libraries open every device.
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          # The default path would leave a file in the node's /dev.
          terminationMessagePath: /run/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            # A driver in a container may be mounted after this pod starts.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            # Davit makes missing nodes in the first, and vendor libraries open the second.
            - {name: dev, mountPath: /host/dev}
            - {name: dev, mountPath: /dev}
            # What the driver learns of cards and their faults outlasts the pod, and is shared with the node's davit.
            - {name: cards, mountPath: /host/var/lib/davit/devices}
            - {name: faults, mountPath: /host/run/davit-faults}
            - {name: config, mountPath: /etc/davit, readOnly: true}
            {{- if .Values.sharing }}
            - {name: plugin-config, mountPath: /etc/davit-kube, readOnly: true}
            {{- end }}
            # The node is told paths in these, so each must equal its hostPath.
            {{- range $directories }}
            - {name: {{ .name }}, mountPath: {{ quote .path }}}
            {{- end }}
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: cards, hostPath: {path: /var/lib/davit/devices, type: DirectoryOrCreate}}
        - {name: faults, hostPath: {path: /run/davit-faults, type: DirectoryOrCreate}}
        - {name: config, hostPath: {path: /etc/davit, type: DirectoryOrCreate}}
        {{- if .Values.sharing }}
        - {name: plugin-config, configMap: {name: {{ $name }}}}
        {{- end }}
        {{- range $directories }}
        - {name: {{ .name }}, hostPath: {path: {{ quote .path }}, type: {{ .type }}}}
        {{- end }}
