apiVersion: v1
kind: ConfigMap
metadata:
  name: scripts
  labels: {tradewind.dev/readable: "true"}
data:
  extract.sh: |
    echo '{"rows": 3}' > "$TRADEWIND_OUTPUT"
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: pipeline}
spec:
  tasks:
    - id: extract
      bashFrom:
        configMapKeyRef: {name: scripts, key: extract.sh}
    - id: choose
      dependsOn: extract
      branch: true
      bash: if [ {{ ti.xcom_pull('extract').rows }} -lt 10 ]; then echo small; else echo large; fi
    - id: small
      dependsOn: choose
      container:
        command: [wget, -qO-]
        args: ["http://<server>/rows/{{ ti.xcom_pull('extract').rows }}"]
    - {id: large, dependsOn: choose, bash: exit 1}
    - {id: join, dependsOn: [small, large], triggerRule: none_failed, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: pipeline}
spec: {dagId: pipeline}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: flaky}
spec:
  tasks:
    - id: flaky
      retries: 1
      retryDelay: 1s
      bash: echo this is try {{ ti.try_number }}; [ {{ ti.try_number }} = 2 ]
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: flaky}
spec: {dagId: flaky}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: quoting}
spec:
  tasks:
    - id: shell
      env: {TEXT: "{{ dag_run.conf.text }}"}
      bash: |
        printf '[%s]\n' {{ dag_run.conf.text }} "{{ dag_run.conf.text }}" '{{ dag_run.conf.text }}' "$TEXT"
        cat <<END
        [{{ dag_run.conf.text }}]
        END
    - id: no_shell
      container:
        command: [printf, '[%s]\n', "{{ dag_run.conf.text }}"]
