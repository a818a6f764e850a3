//! The fields that a server with default flags knows, and drops unvalidated, until their feature gate is on.

use crdgate_common::kube_version::KubeVersion;

/// For a gate that is off in every version whose sources were read. A later one may have it on.
const LATER: u16 = KubeVersion::NEWEST.0 + 1;

/// `None` for a field that has never had a gate. The version is past `KubeVersion::NEWEST` if it is not known yet.
pub fn first_version_that_keeps(parent: &str, field: &str) -> Option<KubeVersion> {
    let on_by_default = match (parent, field) {
        ("Container", "startupProbe") | ("PodSpec", "topologySpreadConstraints" | "overhead") => 18,
        (_, "preemptionPolicy" | "appProtocol" | "immutable") => 19,
        (_, "fsGroupChangePolicy" | "fsGroupPolicy") => 20,
        ("ServiceSpec", "clusterIPs" | "ipFamilies" | "ipFamilyPolicy") => 21,
        (_, "ttlSecondsAfterFinished" | "tokenRequests") => 21,
        ("ServiceSpec", "loadBalancerClass" | "allocateLoadBalancerNodePorts" | "internalTrafficPolicy") => 22,
        ("PodAffinityTerm", "namespaceSelector") | ("RollingUpdateDaemonSet", "maxSurge") => 22,
        ("IngressClassParametersReference", "scope" | "namespace") | (_, "completionMode" | "endPort") => 22,
        ("StatefulSetSpec", "minReadySeconds") | (_, "ephemeralContainers" | "hostProcess") => 23,
        ("PodSpec", "os") | (_, "dataSourceRef") => 24,
        ("Probe", "terminationGracePeriodSeconds") | (_, "timeZone") => 25,
        (_, "podFailurePolicy" | "nodeAffinityPolicy" | "nodeTaintsPolicy") => 26,
        ("TopologySpreadConstraint", "minDomains" | "matchLabelKeys") | (_, "nodeExpandSecretRef") => 27,
        (_, "schedulingGates" | "ordinals" | "persistentVolumeClaimRetentionPolicy" | "unhealthyPodEvictionPolicy") => {
            27
        }
        (_, "backoffLimitPerIndex" | "maxFailedIndexes" | "podReplacementPolicy") => 29,
        ("LifecycleHandler", "sleep") => 30,
        ("PodAffinityTerm", "matchLabelKeys" | "mismatchLabelKeys") => 31,
        (_, "recursiveReadOnly" | "successPolicy" | "trafficDistribution") => 31,
        (_, "managedBy") => 32,
        (_, "resizePolicy" | "hostUsers" | "procMount" | "supplementalGroupsPolicy" | "seLinuxChangePolicy") => 33,
        ("PodSpec", "resources" | "resourceClaims") | (_, "claims" | "volumeAttributesClassName") => 34,
        (_, "firstAvailable" | "adminAccess") => 34,
        ("Volume", "image") | (_, "fileKeyRef" | "restartPolicyRules" | "hostnameOverride") => 35,
        ("HPAScalingRules", "tolerance") | (_, "nodeAllocatableUpdatePeriodSeconds") => 35,
        ("ExactDeviceRequest" | "DeviceSubRequest", "capacity" | "tolerations") => 36,
        (_, "distinctAttribute" | "extendedResourceName") => 36,
        ("VolumeProjection", "clusterTrustBundle" | "podCertificate") | (_, "preventPodSchedulingIfMissing") => 37,
        ("RollingUpdateStatefulSetStrategy", "maxUnavailable") => 37,
        ("PodSpec", "schedulingGroup" | "workloadRef") | ("JobSpec", "scheduling") => LATER,
        ("EmptyDirVolumeSource" | "GRPCAction", "mode") | ("HTTPGetAction", "protocol") => LATER,
        ("KeyToPath" | "DownwardAPIVolumeFile" | "ServiceAccountTokenProjection", "user") => LATER,
        (_, "stopSignal" | "bindMountOptions" | "defaultUser") => LATER,
        _ => return None,
    };
    Some(KubeVersion(on_by_default))
}
