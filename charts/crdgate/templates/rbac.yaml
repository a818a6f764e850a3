{{- if and .Values.cluster.enabled .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "crdgate.fullname" . }}
  labels: {{- include "crdgate.labels" . | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- with concat (.Values.cluster.listGroups | default list) (.Values.cluster.extraListGroups | default list) | uniq }}
  - apiGroups: {{- toYaml . | nindent 6 }}
    resources: ["*"]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "crdgate.fullname" . }}
  labels: {{- include "crdgate.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "crdgate.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "crdgate.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
