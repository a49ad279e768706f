apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: late}
spec:
  defaultArgs: {sla: 8s, email: late@example.com}
  tasks:
    - {id: first, empty: {}}
    - {id: second, dependsOn: first, bash: "wget -qO- http://<server>/gate/late"}
    - {id: third, dependsOn: second, empty: {}}
    - {id: last, dependsOn: third, sla: 4s, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: late}
spec: {dagId: late}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: own-clocks}
spec:
  defaultArgs: {sla: 4s, slaFrom: taskStart}
  tasks:
    - {id: first, sla: 1h, bash: "wget -qO- http://<server>/gate/late"}
    - {id: second, dependsOn: first, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: own-clocks}
spec: {dagId: own-clocks}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: slow-task}
spec:
  dagrunTimeout: 1h
  defaultArgs: {email: slow-task@example.com}
  tasks:
    - {id: slow, executionTimeout: 3s, bash: sleep 3600}
    - {id: strict, dependsOn: slow, empty: {}}
    - {id: tidy, dependsOn: [slow, strict], triggerRule: all_done, bash: exit 0}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: slow-task}
spec: {dagId: slow-task}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: slow-run}
spec:
  dagrunTimeout: 20s
  onFailure:
    - webhook: http://<server>/hook/slow-run
  defaultArgs: {executionTimeout: 1h, email: slow-run@example.com}
  tasks:
    - {id: first, empty: {}}
    - {id: second, dependsOn: first, bash: sleep 3600}
    - {id: third, dependsOn: second, bash: exit 0}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: slow-run}
spec: {dagId: slow-run}
