apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The API server has no client certificate to show for `kubectl logs`.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# No DNS server runs. The address only keeps the kubelet from warning about each pod.
clusterDNS: [10.96.0.10]
