apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: crash}
spec:
  defaultArgs: {retries: 0}
  tasks:
    - {id: outlasts, bash: "echo before; wget -qO /dev/null http://<server>/gate/outlasts; echo after"}
    - {id: succeeds, bash: "wget -qO /dev/null http://<server>/gate/succeeds; echo 42"}
    - {id: fails, bash: "wget -qO /dev/null http://<server>/gate/fails; exit 3"}
    - id: follows
      dependsOn: [outlasts, succeeds]
      bash: wget -qO- http://<server>/follows/{{ ti.xcom_pull('succeeds') }}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: crash}
spec: {dagId: crash}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: busy}
spec:
  maxActiveTasks: 2
  tasks:
    - {id: t0, bash: "wget -qO- http://<server>/busy/0"}
    - {id: t1, bash: "wget -qO- http://<server>/busy/1"}
    - {id: t2, bash: "wget -qO- http://<server>/busy/2"}
    - {id: t3, bash: "wget -qO- http://<server>/busy/3"}
