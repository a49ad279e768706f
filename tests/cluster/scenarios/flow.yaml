apiVersion: tradewind.dev/v1alpha1
kind: Pool
metadata: {name: narrow}
spec: {slots: 1}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: pooled}
spec:
  defaultArgs: {pool: narrow}
  tasks:
    - {id: humble, bash: "wget -qO- http://<server>/gate/humble"}
    - {id: urgent, priorityWeight: 10, bash: "wget -qO- http://<server>/gate/urgent"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: pooled}
spec: {dagId: pooled}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: fan}
spec:
  tasks:
    - id: list
      bash: echo '[2, 3, 4]' > "$TRADEWIND_OUTPUT"
    - id: square
      dependsOn: list
      expand: {number: "{{ ti.xcom_pull('list') }}"}
      bash: expr {{ item.number }} '*' {{ item.number }} > "$TRADEWIND_OUTPUT"
    - id: gather
      dependsOn: square
      bash: wget -qO- http://<server>/squares/{{ ti.xcom_pull('square') | join('-') }}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: fan}
spec: {dagId: fan}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: sensing}
spec:
  tasks:
    - id: look
      sensor: {pokeInterval: 3s}
      bash: wget -qO- http://<server>/there-yet
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: sensing}
spec: {dagId: sensing}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: daily}
spec:
  schedule: "@daily"
  startDate: "2999-01-01"
  tasks:
    - {id: load, bash: "wget -qO- http://<server>/load/{{ ds }}"}
---
apiVersion: tradewind.dev/v1alpha1
kind: Backfill
metadata: {name: rehearsal}
spec: {dagId: daily, startDate: "2023-05-01", endDate: "2023-05-03", dryRun: true}
