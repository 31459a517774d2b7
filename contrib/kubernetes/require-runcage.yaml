# Turns away any pod without one of runcage's classes, in the namespaces that ask for it (Kubernetes 1.30 and later):
#   kubectl label namespace NAMESPACE runcage.io/required=true
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: require-runcage
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A pod's class cannot be changed, and holds for containers that are added later.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  validations:
    - expression: >-
        has(object.spec.runtimeClassName) &&
        object.spec.runtimeClassName in ['runcage', 'runcage-agent', 'runcage-gvisor', 'runcage-agent-gvisor']
      message: "pods in this namespace must set spec.runtimeClassName to runcage, runcage-agent, runcage-gvisor or runcage-agent-gvisor"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: require-runcage
spec:
  policyName: require-runcage
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        runcage.io/required: "true"
