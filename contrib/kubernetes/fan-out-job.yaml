# Fifty tasks, ten at a time, each in a fresh sandbox that leaves a receipt on its node.
apiVersion: batch/v1
kind: Job
metadata:
  name: fan-out
spec:
  completionMode: Indexed
  completions: 50
  parallelism: 10
  backoffLimitPerIndex: 0 # a task that met a cap would meet it again
  template:
    metadata:
      annotations:
        io.runcage.principal: fan-out
    spec:
      runtimeClassName: runcage
      restartPolicy: Never
      containers:
        - name: task
          image: python:3.12-slim
          command: [sh, -c, 'echo "task $JOB_COMPLETION_INDEX"']
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 256Mi }
