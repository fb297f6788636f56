# Made from the chart by "make manifests". To change it, edit the chart.
# RBAC cannot say "only these labels of this node". This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: davit-kube.labels
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [nodes]
        operations: [UPDATE]
  matchConditions:
    - name: is-davit-kube
      expression: request.userInfo.username == 'system:serviceaccount:davit:davit-kube'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
    - name: changed
      expression: >-
        variables.before.filter(key, !(key in variables.after)) +
        variables.after.filter(key, !(key in variables.before) || variables.before[key] != variables.after[key])
  validations:
    - expression: object.metadata.name == variables.node
      message: davit-kube may change only the node that its pod runs on
    - expression: variables.changed.all(key, key.startsWith('nvidia.com/') || key.startsWith('davit.dev/'))
      message: davit-kube may change only labels that start with nvidia.com/ or davit.dev/
    # The status is a subresource, for which the account has no right.
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
      message: davit-kube may change nothing of a node but labels
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: davit-kube.labels
spec:
  policyName: davit-kube.labels
  validationActions: [Deny]
