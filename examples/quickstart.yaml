# Checks a file of made-up orders, adds them up in parallel, and writes a report.
#
#   tradewind run examples/quickstart.yaml
#   tradewind run examples/quickstart.yaml -c '{"max_bad_rows": 0}'    # takes the other branch
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: quickstart
spec:
  params:
    orders: examples/data/orders.csv
    max_bad_rows: 5
  macros:
    valid: NR > 1 && $4 ~ /^[1-9][0-9]*$/
  defaultArgs:
    executionTimeout: 1m
  tasks:
    - id: count_bad_rows
      bash: |
        awk -F, {{ valid }}' { next } NR > 1 { print "bad quantity in order " $1; bad++ } END { print bad + 0 }' \
          {{ params.orders }}

    - id: good_enough
      dependsOn: [count_bad_rows]
      branch: true  # its result names the tasks to follow
      bash: |
        if [ {{ ti.xcom_pull('count_bad_rows') }} -le {{ params.max_bad_rows }} ]
        then echo revenue best_seller
        else echo reject
        fi

    - id: revenue
      dependsOn: [good_enough]
      bash: |
        awk -F, {{ valid }}' { sum += $4 * $5; n++ } END { printf "{\"orders\": %d, \"total\": %.2f}", n, sum }' \
          {{ params.orders }} > "$TRADEWIND_OUTPUT"

    - id: best_seller
      dependsOn: [good_enough]
      bash: |
        awk -F, {{ valid }}' { sold[$3] += $4 } END { for (name in sold) print sold[name], name }' {{ params.orders }} |
          sort -rn | head -n 1 | cut -d ' ' -f 2

    - id: report
      dependsOn: [revenue, best_seller]
      bash: |
        {% set revenue = ti.xcom_pull('revenue') %}
        echo "{{ ds }}: {{ revenue.orders }} orders worth {{ revenue.total }}, led by {{ ti.xcom_pull('best_seller') }}"

    - id: reject
      dependsOn: [good_enough]
      bash: echo "too many bad rows in {{ params.orders }}"; exit 1
