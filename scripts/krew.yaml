# The template of the krew manifest. scripts/package-release fills it in, and adds a platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: crdgate
spec:
  version: v@VERSION@
  homepage: "@HOMEPAGE@"
  shortDescription: Judge CRDs and manifests before they are applied
  description: |
    Says whether the API server would accept a CustomResourceDefinition or a
    manifest, and whether a change of a CRD would harm the objects that are
    stored. Each breaking change comes with an object that it breaks.
  platforms:
