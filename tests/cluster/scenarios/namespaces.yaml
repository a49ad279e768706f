apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: gated}
spec:
  tasks:
    - {id: wait, retries: 1, bash: "wget -qO- http://<server>/gate/<gate>"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: gated}
spec: {dagId: gated}
