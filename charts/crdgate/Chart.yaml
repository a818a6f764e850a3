apiVersion: v2
name: crdgate
description: An admission webhook that stops a CustomResourceDefinition from hurting a cluster
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.16.0-0"
keywords: [admission, webhook, crd]
