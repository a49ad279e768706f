apiVersion: tradewind.dev/v1alpha1
kind: Dataset
metadata: {name: lasting}
spec: {uri: "s3://lake/lasting", freshness: 1d}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: after-lasting}
spec:
  datasets: {any: [lasting]}
  tasks: [{id: only, empty: {}}]
