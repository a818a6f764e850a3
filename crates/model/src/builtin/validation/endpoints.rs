//! Endpoints and EndpointSlices.
//!
//! Upstream: `pkg/apis/core/validation/validation.go` and `pkg/apis/discovery/validation/validation.go` in
//! kubernetes/kubernetes.

use std::net::IpAddr;

use super::common::{PORTS, PROTOCOLS};
use crate::builtin::field::{Field, unique_by};
use crate::builtin::formats::{self, DNS_LABEL, DNS_SUBDOMAIN, FieldFormat, IP, QUALIFIED_NAME, fault_if};

pub const ROUTABLE_IP: FieldFormat = FieldFormat {
    fault: |text| {
        let is_local = |address: IpAddr| match address.to_canonical() {
            address if address.is_unspecified() || address.is_loopback() => true,
            IpAddr::V4(address) => address.is_link_local() || matches!(address.octets(), [224, 0, 0, _]),
            IpAddr::V6(address) => {
                address.is_unicast_link_local() || matches!(address.octets(), [0xff, flags, ..] if flags & 0xf == 2)
            }
        };
        (IP.fault)(text)
            .or_else(|| fault_if(formats::ip(text).is_some_and(is_local), "is unspecified, loopback or link-local"))
    },
    help: "write an address that other machines can reach, such as `192.0.2.1`",
};

pub fn endpoints(object: &Field<'_>) {
    for subset in object.each("subsets") {
        subset.get("addresses").required_if(!subset.has("notReadyAddresses"), "when there are no `notReadyAddresses`");
        for address in subset.each("addresses").chain(subset.each("notReadyAddresses")) {
            address.get("ip").required().is_address(&ROUTABLE_IP);
            host(&address);
        }
        for each in subset.each("ports") {
            each.get("name").required_if(subset.get("ports").count() > 1, "when there are several ports");
            each.get("port").required().within(PORTS);
            port(&each);
        }
    }
}

pub fn slice(slice: &Field<'_>) {
    let family = slice.get("addressType").required_one_of(&["IPv4", "IPv6", "FQDN"]).text();
    for endpoint in slice.get("endpoints").at_most_items(1000).items() {
        for address in endpoint.get("addresses").required().at_most_items(100).items() {
            if matches!(family, "IPv4" | "IPv6") {
                let differs =
                    formats::ip(address.text()).is_some_and(|ip| ip.to_canonical().is_ipv4() != (family == "IPv4"));
                address.is_address(&ROUTABLE_IP).invalid_if(
                    differs,
                    "must be of the slice's `addressType`",
                    "correct one of them",
                );
            }
        }
        host(&endpoint);
    }
    slice.each("ports").for_each(|each| port(&each));
    unique_by(slice.each("ports").map(|port| (port.get("name").text(), port)), "name");
}

fn host(address: &Field<'_>) {
    address.get("hostname").is(&DNS_LABEL);
    address.get("nodeName").is(&DNS_SUBDOMAIN);
}

fn port(port: &Field<'_>) {
    port.get("name").is(&DNS_LABEL);
    port.get("protocol").one_of(PROTOCOLS);
    port.get("appProtocol").is(&QUALIFIED_NAME);
}
