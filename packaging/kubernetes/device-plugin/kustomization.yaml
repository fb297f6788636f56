apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - policy.yaml # Kubernetes 1.29 has no such policies: remove this line there
  - daemonset.yaml
images:
  - name: localhost/davit-kube
    newName: localhost/davit-kube # where you pushed it
    newTag: 0.3.0
