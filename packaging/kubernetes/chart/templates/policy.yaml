{{- $name := include "davit.name" . }}
{{- if eq .Values.mode "dra" }}
---
# RBAC cannot say "only this node's slices of this driver". This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        resources: [resourceslices]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: is-davit-kube
      expression: request.userInfo.username == '{{ include "davit.user" . }}'
  variables:
    - name: node
      expression: request.userInfo.extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
    - name: slice
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - expression: >-
        variables.node != '' && variables.slice.spec.?nodeName.orValue('') == variables.node &&
        variables.slice.spec.driver == 'dra.davit.dev'
      message: davit-kube may change only its own ResourceSlices, on the node that its pod runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- if and (eq (include "davit.labels" .) "api") (include "davit.hasPolicies" .) }}
---
# RBAC cannot say "only these labels of this node". This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}.labels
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
      expression: request.userInfo.username == '{{ include "davit.user" . }}'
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
  name: {{ $name }}.labels
spec:
  policyName: {{ $name }}.labels
  validationActions: [Deny]
{{- end }}
