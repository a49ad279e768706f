# Five tasks share a database that takes two connections: `urgent` goes first, and `vacuum` runs alone.
#
#   tradewind run examples/pools.yaml
apiVersion: tradewind.dev/v1alpha1
kind: Pool
metadata:
  name: warehouse
spec:
  slots: 2
  description: Connections to the warehouse
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: pools
spec:
  defaultArgs:
    pool: warehouse
  tasks:
    - id: export
      expand:
        table: [customers, orders, refunds]
      bash: echo "exporting {{ item.table }}"; sleep 2
    - id: urgent
      priorityWeight: 10
      bash: echo "first in line"; sleep 2
    - id: vacuum
      poolSlots: 2
      bash: echo "alone in the pool"; sleep 2
