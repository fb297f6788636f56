apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: davit-kube
  namespace: davit
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: davit-kube
  template:
    metadata:
      labels:
        app.kubernetes.io/name: davit-kube
    spec:
      serviceAccountName: davit-kube
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      # Nodes with accelerators are usually tainted.
      tolerations:
        - operator: Exists
      containers:
        - name: davit-kube
          image: localhost/davit-kube
          args: [--root=/host, --host-root=/]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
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
            - {name: config, mountPath: /etc/davit, readOnly: true}
            - {name: specs, mountPath: /run/cdi}
            # The node is told these three paths, so each must equal its hostPath.
            - {name: hook, mountPath: /opt/davit-kube}
            - {name: plugin, mountPath: /var/lib/kubelet/plugins/dra.davit.dev}
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: config, hostPath: {path: /etc/davit, type: DirectoryOrCreate}}
        - {name: specs, hostPath: {path: /run/cdi, type: DirectoryOrCreate}}
        - {name: hook, hostPath: {path: /opt/davit-kube, type: DirectoryOrCreate}}
        - {name: plugin, hostPath: {path: /var/lib/kubelet/plugins/dra.davit.dev, type: DirectoryOrCreate}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
