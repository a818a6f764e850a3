# examples/widgets.yaml with a second version, which is served but not yet stored.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    plural: widgets
    kind: Widget
  versions:
    - name: v1
      served: true
      storage: true
      deprecated: true
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size:
                  type: integer
                tags:
                  type: object
                  additionalProperties:
                    type: string
    - name: v2
      served: true
      storage: false
      schema: *schema
