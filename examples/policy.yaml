version: 1
pinned:
  - reason: the billing service reads it
    crds: [widgets.example.com]
    fields: [.spec.size]
checks:
  - name: owner-label
    kinds: [CustomResourceDefinition]
    rule: has(object.metadata.labels) && 'example.com/owner' in object.metadata.labels
    message: name the team that owns this CRD in the label example.com/owner
