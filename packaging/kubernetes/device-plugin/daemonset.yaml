# Made from the chart by "make manifests". To change it, edit the chart.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: davit-kube
  namespace: "davit"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: davit-kube
  updateStrategy:
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: davit-kube
    spec:
      serviceAccountName: davit-kube
      automountServiceAccountToken: true
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      # The GPU Operator changes this label's value while it upgrades the driver or changes the MIG mode.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: nvidia.com/gpu.deploy.client, operator: DoesNotExist}]
              - matchExpressions: [{key: nvidia.com/gpu.deploy.client, operator: In, values: ["true"]}]
      # The metrics need the node's process IDs, to tell which containers run and what they use.
      hostPID: true
      containers:
        - name: davit-kube
          image: "localhost/davit-kube:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - --mode=device-plugin
            - --root=/host
            - --host-root=/
            - --kubelet-dir=/var/lib/kubelet
            - --hook-dir=/opt/davit-kube
            - --listen=:9400
            - --interval=30s
            - --mig-strategy=none
            - --amd-naming=single
            - --rdma=true
            - --tiles=false
            - --fault-events=true
            - --labels=api
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - {name: metrics, containerPort: 9400}
          livenessProbe:
            httpGet: {port: metrics, path: /healthz}
            failureThreshold: 4
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {port: metrics, path: /readyz}
            failureThreshold: 3
            periodSeconds: 10
            timeoutSeconds: 10
          startupProbe:
            httpGet: {port: metrics, path: /healthz}
            failureThreshold: 120
            periodSeconds: 5
            timeoutSeconds: 5
          # Vendor libraries open every device.
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          # The default path would leave a file in the node's /dev.
          terminationMessagePath: /run/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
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
            # The node is told paths in these, so each must equal its hostPath.
            - {name: specs, mountPath: "/run/cdi"}
            - {name: hook, mountPath: "/opt/davit-kube"}
            - {name: plugin, mountPath: "/var/lib/kubelet/plugins/dra.davit.dev"}
            - {name: device-plugins, mountPath: "/var/lib/kubelet/device-plugins"}
            - {name: pod-resources, mountPath: "/var/lib/kubelet/pod-resources"}
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: cards, hostPath: {path: /var/lib/davit/devices, type: DirectoryOrCreate}}
        - {name: faults, hostPath: {path: /run/davit-faults, type: DirectoryOrCreate}}
        - {name: config, hostPath: {path: /etc/davit, type: DirectoryOrCreate}}
        - {name: specs, hostPath: {path: "/run/cdi", type: DirectoryOrCreate}}
        - {name: hook, hostPath: {path: "/opt/davit-kube", type: DirectoryOrCreate}}
        - {name: plugin, hostPath: {path: "/var/lib/kubelet/plugins/dra.davit.dev", type: DirectoryOrCreate}}
        - {name: device-plugins, hostPath: {path: "/var/lib/kubelet/device-plugins", type: Directory}}
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}}
