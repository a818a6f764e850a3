{{- if .Values.tls.clientCA }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "crdgate.fullname" . }}-client-ca
  {{- include "crdgate.metadata" . | nindent 2 }}
data:
  ca.crt: {{ .Values.tls.clientCA | quote }}
{{- end }}
