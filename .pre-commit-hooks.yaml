- id: crdgate
  name: crdgate check
  description: Judge CustomResourceDefinitions and manifests before they are committed.
  entry: crdgate check --as-folder
  language: rust
  files: (^|/)crds?/.*\.(ya?ml|json)$|(^|[/._-])crds?\.(ya?ml|json)$
  require_serial: true
- id: crdgate-fix
  name: crdgate fix
  description: Repair what has one right repair in CustomResourceDefinitions and manifests.
  entry: crdgate fix --write --as-folder
  language: rust
  files: (^|/)crds?/.*\.(ya?ml|json)$|(^|[/._-])crds?\.(ya?ml|json)$
  require_serial: true
