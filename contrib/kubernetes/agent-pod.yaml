# A workspace for one agent's session. Send it work with: kubectl exec agent -- COMMAND
apiVersion: v1
kind: Pod
metadata:
  name: agent
  annotations:
    io.runcage.principal: example-agent # recorded in each receipt
    io.runcage.limits.wallTime: 2h # may be lower than the profile's, never higher
spec:
  runtimeClassName: runcage-agent
  restartPolicy: Never # a restart would start the clock again
  terminationGracePeriodSeconds: 1
  containers:
    - name: workspace
      image: python:3.12-slim
      command: [sleep, 8h]
      workingDir: /workspace
      env:
        - name: TASK_SESSION # TASK_* passes; other names need env.allow
          value: example
      resources:
        requests: { cpu: 100m, memory: 256Mi }
        limits: { cpu: "1", memory: 1Gi }
      volumeMounts:
        - name: workspace
          mountPath: /workspace
  volumes:
    - name: workspace
      emptyDir: { sizeLimit: 1Gi }
