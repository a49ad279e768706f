apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: frozen}
spec:
  tasks:
    - {id: once, bash: "wget -qO- http://<server>/started"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: frozen}
spec: {dagId: frozen}
