apiVersion: v1
kind: Service
metadata:
  name: {{ include "crdgate.fullname" . }}
  {{- include "crdgate.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "crdgate.selectorLabels" . | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.service.port }}, targetPort: https, protocol: TCP}
    - {name: metrics, port: {{ .Values.service.metricsPort }}, targetPort: metrics, protocol: TCP}
