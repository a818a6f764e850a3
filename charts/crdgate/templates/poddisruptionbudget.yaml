{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/{{ if include "crdgate.since" (list . "1.21") }}v1{{ else }}v1beta1{{ end }}
kind: PodDisruptionBudget
metadata:
  name: {{ include "crdgate.fullname" . }}
  {{- include "crdgate.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "crdgate.selectorLabels" . | nindent 6 }}
{{- end }}
