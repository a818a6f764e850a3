# Every setting of format version 1. Each later release must read this file unchanged.
version: 1
mode: warn
deny: breaking
conventions: true
rules:
  lint: off
  names: "off"
  upgrade/unproven: error
  upgrade/default-changed: info
  versions: warning
exceptions:
  - reason: alpha versions may break
    versions: ["*alpha*"]
  - reason: the migration job clears this field first
    crds: [backups.example.com]
    fields: [".spec.targets[*].retention"]
    rules: [upgrade/field-removed, stored]
    users: ["system:serviceaccount:backup:*"]
    groups: [system:serviceaccounts]
    expires: 2030-01-31
overrides:
  allowed: true
  groups: [platform-admins]
