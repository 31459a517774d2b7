# A class for each handler. Pods go only to nodes with the matching label:
#   kubectl label node NODE runcage.io/native=true runcage.io/gvisor=true
# docs/kubernetes.md says how the overhead was measured.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runcage
handler: runcage
scheduling:
  nodeSelector:
    runcage.io/native: "true"
overhead:
  podFixed:
    memory: 8Mi
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runcage-agent
handler: runcage-agent
scheduling:
  nodeSelector:
    runcage.io/native: "true"
overhead:
  podFixed:
    memory: 8Mi
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runcage-gvisor
handler: runcage-gvisor
scheduling:
  nodeSelector:
    runcage.io/gvisor: "true"
overhead:
  podFixed:
    memory: 96Mi
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runcage-agent-gvisor
handler: runcage-agent-gvisor
scheduling:
  nodeSelector:
    runcage.io/gvisor: "true"
overhead:
  podFixed:
    memory: 96Mi
