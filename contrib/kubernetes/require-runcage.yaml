# Turns away any pod without one of runcage's classes, or with a variable from a Secret, in the namespaces that ask for it
# (Kubernetes 1.30 and later):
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
      # This is how `kubectl debug` adds a container.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/ephemeralcontainers]
  variables:
    - name: containers
      expression: >-
        request.operation == 'CREATE'
        ? object.spec.containers + object.spec.?initContainers.orValue([])
        : object.spec.?ephemeralContainers.orValue([])
  validations:
    - expression: >-
        request.operation != 'CREATE' ||
        has(object.spec.runtimeClassName) &&
        object.spec.runtimeClassName in ['runcage', 'runcage-agent', 'runcage-gvisor', 'runcage-agent-gvisor']
      message: "pods in this namespace must set spec.runtimeClassName to runcage, runcage-agent, runcage-gvisor or runcage-agent-gvisor"
      reason: Forbidden
    # To the runtime such a variable looks like any other. Only the cluster knows where it came from.
    - expression: >-
        variables.containers.all(container,
          container.?env.orValue([]).all(variable, !variable.?valueFrom.?secretKeyRef.hasValue()) &&
          container.?envFrom.orValue([]).all(source, !has(source.secretRef)))
      message: "containers in this namespace must not take variables from a Secret (secretKeyRef, or envFrom with secretRef)"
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
