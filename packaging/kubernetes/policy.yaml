# RBAC cannot say "only this node's slices of this driver". This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: davit-kube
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
      expression: request.userInfo.username == 'system:serviceaccount:davit:davit-kube'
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
  name: davit-kube
spec:
  policyName: davit-kube
  validationActions: [Deny]
