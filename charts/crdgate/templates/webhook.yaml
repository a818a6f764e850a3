{{- /* The Secrets share a file with the registrations, which need the authority and the token that are made here. */}}
{{- $tls := .Values.tls }}
{{- $secretName := include "crdgate.tlsSecretName" . }}
{{- $caBundle := "" }}
{{- /*
The controller's fields are left out. But where Helm wrote them before, it would delete them, and calls would fail until
the controller had put them back. Such a release goes on rendering the live ones.
*/}}
{{- $live := lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" (include "crdgate.fullname" .) }}
{{- $keepsLive := and (not (empty $live)) (not (dig "metadata" "annotations" "crdgate/completed-by" "" $live)) }}
{{- $liveClient := dict }}
{{- if $keepsLive }}
{{- $liveClient = (first $live.webhooks).clientConfig }}
{{- end }}
{{- $registration := dict "root" . "isCompleted" (and (include "crdgate.isFenced" .) (not $keepsLive)) }}
{{- if and $tls.certManager.enabled $tls.existingSecret }}
{{- fail "set either tls.certManager.enabled or tls.existingSecret, not both" }}
{{- else if $tls.existingSecret }}
{{- $caBundle = $tls.caBundle | b64enc }}
{{- if not $caBundle }}
{{- $caBundle = lookup "v1" "Secret" .Release.Namespace $secretName | dig "data" "ca.crt" "" }}
{{- end }}
{{- if not (or $caBundle .Values.webhook.annotations) }}
{{- fail (printf "found no ca.crt in the Secret %s: set tls.caBundle, or have it injected by webhook.annotations" $secretName) }}
{{- end }}
{{- else if include "crdgate.issuesCertificate" . }}
{{- $caBundle = dig "caBundle" "" $liveClient }}
# The controller fills it in.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secretName }}
  {{- include "crdgate.metadata" . | nindent 2 }}
{{- else if not $tls.certManager.enabled }}
{{- $data := lookup "v1" "Secret" .Release.Namespace $secretName | dig "data" dict }}
{{- if not (hasKey $data "ca.crt") }}
{{- $ca := genCA "crdgate-ca" 3650 }}
{{- $leaf := genSignedCert "crdgate" nil (list (include "crdgate.host" .)) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- $caBundle = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secretName }}
  {{- include "crdgate.metadata" . | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
{{- $token := "" }}
{{- if include "crdgate.setsToken" . }}
{{- $token = dig "service" "path" "" $liveClient | trimPrefix "/validate" | trimPrefix "/" }}
{{- else if include "crdgate.hasToken" . }}
{{- $tokenSecretName := printf "%s-token" (include "crdgate.fullname" .) }}
{{- $token = .Values.webhook.token }}
{{- /* The API server's errors show the token, so each upgrade makes a new one, if pods may read it at once. */}}
{{- if not (or $token .Values.rbac.create) }}
{{- $token = lookup "v1" "Secret" .Release.Namespace $tokenSecretName | dig "data" "token" "" | b64dec }}
{{- end }}
{{- $token = $token | default (randAlphaNum 40 | lower) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $tokenSecretName }}
  {{- include "crdgate.metadata" . | nindent 2 }}
data:
  token: {{ b64enc $token }}
{{- end }}
{{- $policy := .Values.policy }}
{{- $overrides := $policy.overrides | default dict }}
{{- $readsMetadata := not (empty (or $policy.owners $policy.checks (eq (toString $policy.downgrades) "deny") $overrides.groups $overrides.maxDays)) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "crdgate.registrationMetadata" $registration | nindent 2 }}
webhooks:
  - name: validate.crdgate.internal
    failurePolicy: {{ include "crdgate.failurePolicy" . }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    {{- include "crdgate.client" (dict "root" . "path" "/validate" "token" $token "caBundle" $caBundle) | nindent 4 }}
    {{- include "crdgate.crdRequests" (dict "root" . "operations" (list "CREATE" "UPDATE" "DELETE") "metadata" $readsMetadata) | nindent 4 }}
  {{- /* Without match conditions, the API server's own status writes would wait for crdgate too. */}}
  {{- if include "crdgate.since" (list . "1.28") }}
  - name: status.crdgate.internal
    failurePolicy: Ignore
    timeoutSeconds: {{ min 5 .Values.webhook.timeoutSeconds }}
    {{- include "crdgate.client" (dict "root" . "path" "/validate" "token" $token "caBundle" $caBundle) | nindent 4 }}
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions/status]
        operations: [UPDATE]
        scope: Cluster
    {{- with .Values.webhook.objectSelector }}
    objectSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    matchConditions:
      - name: trims-stored-versions
        expression: >-
          !(request.userInfo.username in ["system:apiserver", "system:kube-controller-manager",
          "system:serviceaccount:kube-system:storage-version-migrator-controller"]) &&
          {{- if $policy.owners }}
          object.status != oldObject.status
          {{- else }}
          oldObject.status.storedVersions.exists(version, !(version in object.status.storedVersions))
          {{- end }}
      {{- with .Values.webhook.matchConditions }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  {{- end }}
  {{- if and .Values.cluster.enabled .Values.helmGate.enabled }}
  - name: helm.crdgate.internal
    failurePolicy: Ignore
    timeoutSeconds: {{ .Values.helmGate.timeoutSeconds }}
    {{- include "crdgate.client" (dict "root" . "path" "/validate" "token" $token "caBundle" $caBundle) | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        # An update says how a revision has ended, which the next upgrade depends on.
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - {key: owner, operator: In, values: [helm]}
        - {key: status, operator: In, values: [pending-install, pending-upgrade, pending-rollback, uninstalling]}
        # crdgate must never stand in the way of its own upgrade.
        - {key: name, operator: NotIn, values: [{{ quote .Release.Name }}]}
    {{- with .Values.helmGate.namespaceSelector }}
    namespaceSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
  {{- end }}
{{- if .Values.precheck.enabled }}
---
# Only the mutating phase comes before the API server's own validation.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "crdgate.registrationMetadata" $registration | nindent 2 }}
webhooks:
  - name: precheck.crdgate.internal
    failurePolicy: Ignore
    timeoutSeconds: {{ .Values.precheck.timeoutSeconds }}
    {{- include "crdgate.client" (dict "root" . "path" "/precheck" "token" $token "caBundle" $caBundle) | nindent 4 }}
    {{- include "crdgate.crdRequests" (dict "root" . "operations" (list "CREATE" "UPDATE") "metadata" false) | nindent 4 }}
{{- end }}
