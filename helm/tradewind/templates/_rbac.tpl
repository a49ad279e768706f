{{/*
A role and its binding. Takes a dict of root, component, name, account, rules (as YAML), annotations (optional)
and namespace, without which the role is cluster-wide. A list of subjects may stand in for the account.
*/}}
{{- define "tradewind.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" .name "labels" (include "tradewind.labels" (list .root .component) | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name | quote }}}
subjects:
  {{- range .subjects | default (list (dict "kind" "ServiceAccount" "name" .account "namespace" .root.Release.Namespace)) }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* Grants the rules wherever DAGs are watched. Takes the same dict, less name and namespace. */}}
{{- define "tradewind.grantWhereWatched" }}
{{- if .root.Values.clusterWide }}
{{- include "tradewind.grant" (merge (dict "name" (printf "%s:%s" .root.Release.Namespace .account)) .) }}
{{- else }}
{{- range .root.Values.namespaces }}
{{- include "tradewind.grant" (merge (dict "name" $.account "namespace" .) $) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Makes the account, and grants the rules, if any, in the release's namespace. Takes the same dict. */}}
{{- define "tradewind.account" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .account | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "tradewind.labels" (list .root .component) | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .rules }}
{{- include "tradewind.grant" (merge (dict "name" (printf "%s-own" .account) "namespace" .root.Release.Namespace) .) }}
{{- end }}
{{- end }}

{{/* The rules to make and read a list of Secrets. Kubernetes cannot limit `create` by name. */}}
{{- define "tradewind.secretRules" }}
{{- if . -}}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: {{ toJson . }}}
{{- end }}
{{- end }}
