- id: crdgate
  name: crdgate check
  description: Judge CustomResourceDefinitions and manifests before they are committed.
  entry: crdgate check
  language: rust
  files: (^|/)crds?/.*\.(ya?ml|json)$|(^|[/._-])crds?\.(ya?ml|json)$
  exclude: (^|/)(templates|patches)/|(^|/)kustomiz(ation|econfig)\.ya?ml$
  require_serial: true
- id: crdgate-fix
  name: crdgate fix
  description: Repair what has one right repair in CustomResourceDefinitions and manifests.
  entry: crdgate fix --write
  language: rust
  files: (^|/)crds?/.*\.(ya?ml|json)$|(^|[/._-])crds?\.(ya?ml|json)$
  exclude: (^|/)(templates|patches)/|(^|/)kustomiz(ation|econfig)\.ya?ml$
  require_serial: true
