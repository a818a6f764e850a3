# A policy for a cluster that several teams share. Pass it to the chart as the value `policy`.
version: 1

# Only the platform team changes the CRDs that every team depends on.
owners:
  - crds: ["*.gateway.networking.k8s.io", "*.cert-manager.io", "*.example.com"]
    groups: [platform, system:masters]
    # cert-manager writes the CA bundles of conversion webhooks into CRDs.
    users: [system:serviceaccount:cert-manager:cert-manager-cainjector]

downgrades: deny

pinned:
  - reason: billing reads it
    crds: [widgets.example.com]
    versions: [v1]
    fields: [.spec.size]

checks:
  - name: owner-label
    kinds: [CustomResourceDefinition]
    rule: has(object.metadata.labels) && 'example.com/owner' in object.metadata.labels
    message: name the team that owns this CRD in the label example.com/owner
  - name: no-load-balancers
    kinds: [Service]
    rule: object.spec.?type.orValue('') != 'LoadBalancer'
    message: expose the Service through the shared Gateway instead of a load balancer of its own

# Only the platform team may add an override, for two weeks at most. Anyone may then apply the change.
overrides:
  groups: [platform]
  maxDays: 14
