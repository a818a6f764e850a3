# Denied: the container mounts a volume that the pod does not have.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/web:1.0.0
          volumeMounts:
            - {name: settings, mountPath: /etc/web}
