# Kubernetes 1.36 rejects every value of .spec.asn, because its maximum does not fit in an int32.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: peers.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    plural: peers
    kind: Peer
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                asn:
                  type: integer
                  format: int32
                  maximum: 4294967295
