apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "crdgate.fullname" . }}-policy
  {{- include "crdgate.metadata" . | nindent 2 }}
data:
  policy.yaml: |
    {{- toYaml .Values.policy | nindent 4 }}
