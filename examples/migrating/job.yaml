# Migrates one CRD from inside the cluster. Change the image, the namespace, and the CRD's name, group and plural.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: migrate-widgets
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: migrate-widgets
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [widgets.example.com]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions/status]
    resourceNames: [widgets.example.com]
    verbs: [patch]
  - apiGroups: [example.com]
    resources: [widgets]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: migrate-widgets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: migrate-widgets
subjects:
  - kind: ServiceAccount
    name: migrate-widgets
    namespace: default
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-widgets
  namespace: default
spec:
  backoffLimit: 2
  template:
    spec:
      serviceAccountName: migrate-widgets
      restartPolicy: Never
      containers:
        - name: migrate
          image: registry.example.com/crdgate:0.3.0
          args: [migrate, widgets.example.com, --write]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
