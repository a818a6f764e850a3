apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {pod-security.kubernetes.io/enforce: baseline}
---
apiVersion: v1
kind: Pod
metadata: {name: probe, namespace: shop}
spec:
  hostNetwork: true
  containers: [{name: probe, image: "registry.example.com/probe:1"}]
