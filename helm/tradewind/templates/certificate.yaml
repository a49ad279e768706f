{{- with (.Values.tls).issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ include "tradewind.tlsSecret" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "tradewind.labels" (list $ "controller") | nindent 4 }}
spec:
  secretName: {{ include "tradewind.tlsSecret" $ }}
  dnsNames: [{{ include "tradewind.apiHost" $ }}]
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ toJson . }}
{{- end }}
