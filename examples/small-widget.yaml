# An object of the CRD in widgets.yaml.
apiVersion: example.com/v1
kind: Widget
metadata:
  name: small
spec:
  size: 1
