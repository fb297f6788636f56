# Made by "make manifests".
apiVersion: v1
kind: Namespace
metadata:
  name: davit
  labels:
    pod-security.kubernetes.io/enforce: privileged
