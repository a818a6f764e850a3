{{- if include "crdgate.hasController" . }}
{{- $name := include "crdgate.controllerName" . }}
{{- $values := include "crdgate.controller" . | fromJson }}
{{- $port := int $values.port }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  {{- include "crdgate.metadata" . | nindent 2 }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ $name }}
  {{- include "crdgate.metadata" . | nindent 2 }}
spec: {}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "crdgate.fullname" . | trunc 52 | trimSuffix "-" }}-controller
  {{- include "crdgate.metadata" . | nindent 2 }}
spec:
  selector: {{- include "crdgate.controllerSelectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.service.metricsPort }}, targetPort: metrics, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  {{- include "crdgate.metadata" . | nindent 2 }}
spec:
  replicas: 1
  strategy:
    rollingUpdate:
      maxUnavailable: {{ .Values.hostNetwork | ternary 1 0 }}
      maxSurge: 1
  selector:
    matchLabels: {{- include "crdgate.controllerSelectorLabels" . | nindent 6 }}
  template:
    metadata:
      {{- $own := include "crdgate.controllerSelectorLabels" . | fromYaml }}
      labels: {{- merge $own (include "crdgate.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "crdgate.podSettings" . | trim | nindent 6 }}
      containers:
        - name: controller
          image: {{ include "crdgate.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --cluster
            - --namespace={{ .Release.Namespace }}
            - --name={{ include "crdgate.fullname" . }}
            - --metrics-listen={{ include "crdgate.address" . }}:{{ $port }}
            {{- if include "crdgate.grantsAccess" . }}
            - --grant-access
            {{- end }}
            {{- if include "crdgate.setsToken" . }}
            - --token-lifetime={{ $values.tokenLifetime }}
            {{- end }}
            {{- if include "crdgate.issuesCertificate" . }}
            - --certificate-lifetime={{ $values.certificateLifetime }}
            {{- end }}
            {{- with $values.auditInterval }}
            - --audit-interval={{ . }}
            {{- end }}
            - --policy=/etc/crdgate/policy/policy.yaml
            - --log-format={{ .Values.log.format }}
          env:
            - name: RUST_LOG
              value: warn,crdgate={{ .Values.log.level }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $port }}, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/crdgate/policy, readOnly: true}
      volumes:
        - name: policy
          configMap:
            name: {{ include "crdgate.fullname" . }}-policy
{{- end }}
