apiVersion: v2
name: tradewind
description: Airflow's scheduling model as a Kubernetes operator
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [workflows, scheduler, dag, operator]
