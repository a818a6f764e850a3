//! Seeded histories of one CRD: none that crdgate admits loses a stored value, and each harmless step passes.

use serde_json::{Value, json};

use crate::harness::{Cluster, Install, SEES_EXAMPLE};
use crate::support::client::{Client, Reply};
use crate::support::crds::{TestCrd, object};
use crate::support::{wait_for, wait_until};

const HISTORIES: u64 = 24;
const STEPS: usize = 10;
const NAMES: [&str; 2] = ["v1", "v2"];

#[derive(Clone, Copy, Debug, PartialEq)]
struct Versions {
    served: [bool; 2],
    has_field: [bool; 2],
    storage: usize,
}

const WHOLE: Versions = Versions { served: [true; 2], has_field: [true; 2], storage: 0 };

impl Versions {
    fn crd(&self, kind: &str) -> Value {
        let mut crd = TestCrd::new(kind, json!({})).version("v2");
        for index in 0..2 {
            let fields = ["a", "b"].into_iter().take(if self.has_field[index] { 2 } else { 1 });
            let at = |rest: &str| format!("/spec/versions/{index}/{rest}");
            crd = crd.set(&at("served"), json!(self.served[index])).set(&at("storage"), json!(self.storage == index));
            let properties = fields.map(|name| (name, json!({"type": "string"}))).collect();
            crd = crd.set(&at("schema/openAPIV3Schema/properties/spec/properties"), properties);
        }
        crd.build()
    }

    fn after_a_step(mut self, random: &mut fastrand::Rng) -> Self {
        let version = random.usize(..2);
        match random.u8(..5) {
            0 | 1 => self.served[version] ^= true,
            2 | 3 => self.has_field[version] ^= true,
            _ => self.storage ^= 1,
        }
        self
    }

    /// Every version that objects are, or can be, stored in or written through has the field.
    fn is_harmless(&self, was_storage: [bool; 2]) -> bool {
        let keeps = |index: usize| {
            self.has_field[index] || !(self.served[index] || was_storage[index] || self.storage == index)
        };
        self.served.contains(&true) && (0..2).all(keeps)
    }
}

/// Reads, edits and writes, again after a conflict.
fn update(api: &mut Client, path: &str, edit: impl Fn(&mut Value)) -> Reply {
    wait_for("an update", || {
        let mut current = api.get(path).ok().filter(|reply| reply.status == 200)?.json();
        edit(&mut current);
        api.send("PUT", path, current.to_string()).ok().filter(|reply| matches!(reply.status, 200 | 403))
    })
}

#[test]
#[ignore = "needs a control plane"]
fn admits_no_history_that_loses_a_stored_value() {
    let cluster = Cluster::start();
    let _install = Install::new(&cluster, SEES_EXAMPLE);
    let mut api = cluster.api.client();
    let (mut admitted, mut denied) = (0, 0);
    for seed in 0..HISTORIES {
        let (kind, mut random) = (format!("History{seed}"), fastrand::Rng::with_seed(seed));
        let crd_path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/history{seed}s.example.com");
        let object_path =
            |version: usize| format!("/apis/example.com/{}/namespaces/default/history{seed}s/a", NAMES[version]);
        let change = |api: &mut Client, to: Versions| {
            update(api, &crd_path, |crd| crd["spec"]["versions"] = to.crd(&kind)["spec"]["versions"].take())
        };
        cluster.install(&WHOLE.crd(&kind));
        cluster.create_all([object(&kind, "a", json!({"a": "1", "b": "2"}))]);

        let (mut history, mut was_storage) = (vec![WHOLE], [true, false]);
        for step in 0..STEPS {
            let now = *history.last().unwrap();
            let next = now.after_a_step(&mut random);
            let reply = change(&mut api, next);
            if reply.status != 200 {
                assert!(
                    !(now.is_harmless(was_storage) && next.is_harmless(was_storage)),
                    "{history:?} to {next:?}: {}",
                    reply.text
                );
                denied += 1;
                continue;
            }
            admitted += 1;
            was_storage[next.storage] = true;
            history.push(next);
            let version = random.usize(..2);
            if next.served[version] && random.bool() {
                update(&mut api, &object_path(version), |object| {
                    object["metadata"]["labels"] = json!({"step": step.to_string()})
                });
            }
            // The value must be there for a client to read, not only in etcd.
            for version in (0..2).filter(|version| next.served[*version]) {
                wait_until(&format!("the value after {history:?}"), || {
                    api.get(&object_path(version)).unwrap().text.contains(r#""b":"2""#)
                });
            }
        }
        let restored = change(&mut api, Versions { storage: history.last().unwrap().storage, ..WHOLE });
        assert_eq!(restored.status, 200, "{history:?}: {}", restored.text);
        wait_until(&format!("the value after {history:?}"), || {
            api.get(&object_path(0)).unwrap().text.contains(r#""b":"2""#)
        });
    }
    println!("{admitted} steps were admitted, and {denied} denied");
    assert!(admitted > denied && denied >= HISTORIES, "{admitted} admitted, {denied} denied");
}
