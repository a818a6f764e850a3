# An object of the CRD in peers.yaml.
apiVersion: example.com/v1
kind: Peer
metadata:
  name: router
spec:
  asn: 64512
