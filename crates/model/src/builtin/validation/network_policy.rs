//! NetworkPolicies.
//!
//! Upstream: `pkg/apis/networking/validation/validation.go` in kubernetes/kubernetes.

use super::common::{self, PORTS, PROTOCOLS};
use crate::builtin::field::Field;
use crate::builtin::formats::{self, CIDR};

pub fn policy(spec: &Field<'_>) {
    common::selector(&spec.get("podSelector"));
    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        for rule in spec.each(direction) {
            rule.each("ports").for_each(|each| port(&each));
            rule.each(peers).for_each(|each| peer(&each));
        }
    }
    for direction in spec.get("policyTypes").at_most_items(2).items() {
        direction.one_of(&["Ingress", "Egress"]);
    }
}

fn port(port: &Field<'_>) {
    port.get("protocol").one_of(PROTOCOLS);
    let (first, last) = (port.get("port"), port.get("endPort"));
    common::port(&first);
    last.forbidden_if(first.int().is_none(), "unless `port` is a number");
    last.within(first.int().unwrap_or(1)..=*PORTS.end());
}

fn peer(peer: &Field<'_>) {
    peer.invalid_if(peer.count() == 0, "must have `podSelector`, `namespaceSelector` or `ipBlock`", "add one of them");
    for name in ["podSelector", "namespaceSelector"] {
        common::selector(&peer.at_most_one(&[name, "ipBlock"]).get(name));
    }
    peer.get("ipBlock").if_set(|block| {
        let whole = formats::cidr(block.get("cidr").required().is_address(&CIDR).text());
        for except in block.each("except") {
            let part = formats::cidr(except.is_address(&CIDR).text());
            let is_outside = whole.zip(part).is_some_and(|(whole, part)| whole == part || !whole.contains(&part));
            except.invalid_if(is_outside, "must be a smaller range inside `cidr`", "correct it, or remove it");
        }
    });
}
