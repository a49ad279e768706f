# Variables and a Connection, read when the task starts. The password reaches the task through a Secret of its own,
# and is masked in its log. In Git, use `encryptedPassword` in place of a Secret written out like this one.
#
#   tradewind run examples/variables.yaml
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: stage}
spec:
  value: production
---
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: export}
spec:
  value: '{"table": "orders", "limit": 500}'
---
apiVersion: v1
kind: Secret
metadata:
  name: warehouse
  labels: {tradewind.dev/readable: "true"}
stringData:
  password: only-an-example
---
apiVersion: tradewind.dev/v1alpha1
kind: Connection
metadata: {name: warehouse}
spec:
  type: postgres
  host: db.example.com
  login: etl
  passwordFrom:
    secretKeyRef: {name: warehouse, key: password}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: variables}
spec:
  tasks:
    - id: show
      env:
        PGPASSWORD: "{{ conn.warehouse.password }}"
      bash: |
        echo "{{ conn.warehouse.login }}:$PGPASSWORD@{{ conn.warehouse.host }}"
        echo "{{ var.json.export.table }} in {{ var.value.stage }}, {{ var.value.get('region', 'anywhere') }}"
