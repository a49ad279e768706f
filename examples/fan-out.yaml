# Finds the products in a file of made-up orders, counts each in a task of its own, and gathers the counts.
#
#   tradewind run examples/fan-out.yaml
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: fan-out
spec:
  params:
    orders: examples/data/orders.csv
  tasks:
    - id: products
      bash: |
        awk -F, 'NR > 1 && !seen[$3]++ { printf "%s\"%s\"", (n++ ? ", " : "["), $3 } END { print "]" }' \
          {{ params.orders }} > "$TRADEWIND_OUTPUT"

    - id: count
      dependsOn: [products]
      expand:
        product: "{{ ti.xcom_pull('products') }}"
      maxActiveTisPerDagrun: 3
      env:
        PRODUCT: "{{ item.product }}"
      bash: grep -cF ",$PRODUCT," {{ params.orders }} > "$TRADEWIND_OUTPUT"

    - id: total
      dependsOn: [count]
      bash: echo "{{ ti.xcom_pull('count') | sum }} orders of {{ ti.xcom_pull('count') | length }} products"
