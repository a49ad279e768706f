apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: locked}
spec: {encryptedValue: <ciphertext>}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: unlock}
spec:
  tasks:
    - {id: read, bash: "wget -qO- http://<server>/unlocked/{{ var.value.locked }}"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: long}
spec:
  schedule: "@yearly"
  tasks:
    - {id: wait, outlets: [long], bash: "wget -qO- http://<server>/gate/long"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: long}
spec: {dagId: long}
---
apiVersion: tradewind.dev/v1alpha1
kind: Dataset
metadata: {name: long}
spec: {description: Updated by the DAG of the same name.}
