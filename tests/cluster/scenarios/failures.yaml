apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: email-target}
spec:
  key: email_target
  value: data@example.com, on-call@example.com
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: failing}
spec:
  onFailure:
    - webhook: http://<server>/hook/failing
  defaultArgs:
    email: ["{{ var.value.email_target }}"]
  tasks:
    - id: program
      container: {command: [cat, /no/such/file]}
    - {id: script, bash: echo the last words; exit 1}
    - {id: fine, bash: exit 0}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: failing}
spec: {dagId: failing}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: hungry}
spec:
  tasks:
    - id: eat
      email: hungry@example.com
      resources:
        limits: {memory: 32Mi}
      container: {command: [dd, if=/dev/zero, of=/dev/null, bs=200M, count=1]}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: hungry}
spec: {dagId: hungry}
