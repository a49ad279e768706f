apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: resting}
spec:
  schedule: "@yearly"
  tasks:
    - {id: <task>, empty: {}}
