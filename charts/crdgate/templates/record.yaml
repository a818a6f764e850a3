{{- if .Values.cluster.enabled }}
{{- $name := printf "%s-record" (include "crdgate.fullname" .) }}
{{- $names := list $name (printf "%s-scans" $name) (printf "%s-token" $name) }}
{{- range until (ternary 8 0 .Values.helmGate.enabled) }}
{{- $names = append $names (printf "%s-releases-%d" $name .) }}
{{- end }}
{{- /* The pods fill these in. They have no data here, so that an upgrade or a sync leaves what the pods wrote. */}}
{{- range $names }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
  {{- include "crdgate.metadata" $ | nindent 2 }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  {{- include "crdgate.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: {{ toJson $names }}
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  {{- include "crdgate.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "crdgate.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
