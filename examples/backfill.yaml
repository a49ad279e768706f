# A daily DAG, and a Backfill of two days from before its startDate.
#
#   tradewind up examples/backfill.yaml
#   tradewind dags list-runs -d daily-report                              # 19 and 20 April, 22:00 UTC
#   tradewind dags backfill daily-report -s 2023-04-19 -e 2023-04-23      # leaves those two alone
#   tradewind dags backfill daily-report -s 2023-04-19 -e 2023-04-21 --reset-dagruns -t extract
#   tradewind tasks clear daily-report -s 2023-04-19 -e 2023-04-21        # runs again the runs that exist
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: daily-report
spec:
  schedule: "0 7 * * *"
  timezone: Asia/Seoul
  startDate: "2023-05-01"
  tasks:
    - id: extract
      bash: echo "rows from {{ data_interval_start }} to {{ data_interval_end }}"
    - id: report
      dependsOn: [extract]
      bash: echo "report for {{ ds_local }}, try {{ ti.try_number }}"
---
apiVersion: tradewind.dev/v1alpha1
kind: Backfill
metadata:
  name: daily-report-april
spec:
  dagId: daily-report
  startDate: "2023-04-19"  # a bare date is midnight UTC
  endDate: "2023-04-21"
  maxActiveRuns: 2
