# Files between tasks, a cache and a watermark. See docs/data.md.
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: files}
spec:
  maxActiveRuns: 1
  tasks:
    - id: extract
      saveState: true
      outputs: [orders.csv]
      bash: |
        last={{ state.last_order | default(0) }}
        seq $((last + 1)) $((last + 1000)) > orders.csv
        echo "{\"last_order\": $((last + 1000))}" > "$TRADEWIND_OUTPUT"
    - id: rates
      cache: 1d
      outputs: [rates.csv]
      bash: echo EUR,1.08 > rates.csv
    - id: load
      inputs: [extract, rates]
      bash: echo "$(wc -l < extract/orders.csv) orders at $(cat rates/rates.csv)"
