{{- /*
Once the controller and its rights are gone, nothing would take the finalizer off its task Pods; this Job does.
`helm template | kubectl apply` runs hooks as plain resources, so the Job does nothing while the Deployment exists,
and is named for its content, which Kubernetes would not let an upgrade change.
*/}}
{{- define "tradewind.releasePodsSpec" -}}
serviceAccountName: {{ .Release.Name }}-uninstall
restartPolicy: Never
{{ include "tradewind.podSettings" (list . 65532 (pick .Values "nodeSelector" "tolerations")) }}
containers:
  - name: release-pods
    args: [install, release-pods]
    env:
      {{- include "tradewind.ownNamespaceEnv" . | nindent 6 }}
      - {name: TRADEWIND_INSTANCE, value: {{ .Release.Name | quote }}}
      - {name: TRADEWIND_NAMESPACES, value: {{ include "tradewind.namespaces" . | quote }}}
    {{- include "tradewind.container" (list . .Values.resources) | nindent 4 }}
{{- end }}

{{- $annotations := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $hook := dict "root" . "component" "uninstall" "account" (printf "%s-uninstall" .Release.Name) "annotations" $annotations }}
{{- $deployment := printf "- {apiGroups: [apps], resources: [deployments], verbs: [get], resourceNames: [%q]}" .Release.Name }}
{{- include "tradewind.account" (merge (dict "rules" $deployment) $hook) }}
{{- include "tradewind.grantWhereWatched" (merge (dict "rules" `- {apiGroups: [""], resources: [pods], verbs: [list, patch]}`) $hook) }}
{{- $spec := include "tradewind.releasePodsSpec" . }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-uninstall-{{ sha256sum $spec | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tradewind.labels" (list . "uninstall") | nindent 4 }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        {{- include "tradewind.selector" (list . "uninstall") | nindent 8 }}
    spec:
      {{- $spec | nindent 6 }}
