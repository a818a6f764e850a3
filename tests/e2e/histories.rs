//! Seeded histories of one CRD, over versions, types, defaults, required fields and a conversion webhook.
//!
//! Each step is first made on a twin that crdgate does not guard. Reads and dry runs of the twin's object show whether
//! the step does harm, and crdgate must deny exactly those that do.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::{Cluster, Converter, Install, SEES_EXAMPLE};
use crate::support::client::{Client, Reply};
use crate::support::crds::TestCrd;
use crate::support::wait_until;

const AT_ONCE: u64 = 8;
const STEPS: usize = 12;
const NAMES: [&str; 2] = ["v1", "v2"];
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const MERGE: &str = "application/merge-patch+json";

/// The schema of `.spec.y`, whose stored value is `{key: precious}`.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Shape {
    Map,
    WithKey,
    Preserved,
    WithOtherKey,
    List,
    Text,
    Absent,
}

/// The schema of `.spec.mode`, which no one sets.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Mode {
    Absent,
    Optional,
    DefaultA,
    OnlyB,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
struct Version {
    served: bool,
    y: Shape,
    mode: Mode,
    requires_mode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
struct Spec {
    versions: [Version; 2],
    storage: usize,
    /// `.spec.size` of v1 is `.spec.replicas` in v2.
    renames: bool,
    has_webhook: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Lost,
    Refused,
}

type Faults = BTreeSet<(usize, Fault)>;

impl Version {
    fn schema(self, size: &str) -> Value {
        let text = json!({"type": "string"});
        let mut properties = json!({"x": text, size: {"type": "integer"}});
        let y = match self.y {
            Shape::Map => Some(json!({"type": "object", "additionalProperties": text})),
            Shape::WithKey => Some(json!({"type": "object", "properties": {"key": text}})),
            Shape::Preserved => Some(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})),
            Shape::WithOtherKey => Some(json!({"type": "object", "properties": {"other": text}})),
            Shape::List => Some(json!({"type": "array", "items": text})),
            Shape::Text => Some(text.clone()),
            Shape::Absent => None,
        };
        let mode = match self.mode {
            Mode::Absent => None,
            Mode::Optional => Some(text),
            Mode::DefaultA => Some(json!({"type": "string", "default": "a"})),
            Mode::OnlyB => Some(json!({"type": "string", "default": "b", "enum": ["b"]})),
        };
        let required = Vec::from_iter((self.requires_mode && mode.is_some()).then_some("mode"));
        for (name, schema) in [("y", y), ("mode", mode)] {
            schema.into_iter().for_each(|schema| properties[name] = schema);
        }
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties, "required": required}}})
    }
}

impl Spec {
    fn first(has_webhook: bool) -> Self {
        let version = Version { served: true, y: Shape::Map, mode: Mode::Absent, requires_mode: false };
        Self { versions: [version; 2], storage: 0, renames: has_webhook, has_webhook }
    }

    fn after_a_step(mut self, random: &mut Rng) -> Self {
        let shapes = [Shape::Map, Shape::WithKey, Shape::Preserved, Shape::WithOtherKey, Shape::List, Shape::Text];
        let (y, mode) = (
            random.choice([&shapes[..], &[Shape::Absent, Shape::Map]].concat()).unwrap(),
            random.choice([Mode::Absent, Mode::Optional, Mode::DefaultA, Mode::OnlyB]).unwrap(),
        );
        let (one, requires_mode) = (random.usize(..2), random.bool());
        match random.u8(..12) {
            0 | 1 => self.versions[one].served ^= self.versions[1 - one].served,
            2 | 3 => self.storage ^= 1,
            4..=6 => self.versions[one].y = y,
            7 if self.has_webhook => self.has_webhook = false,
            // What a webhook makes of one version's default in the other is its own affair.
            7 | 8 if !self.has_webhook => {
                (self.versions[one].mode, self.versions[one].requires_mode) = (mode, requires_mode)
            }
            _ => self.versions.iter_mut().for_each(|both| (both.mode, both.requires_mode) = (mode, requires_mode)),
        }
        self
    }

    /// The name of a printer column, by which a read shows that the API server has taken up this spec.
    fn marker(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        format!("Spec{}", hasher.finish())
    }

    fn patch(&self, converter: &Converter) -> Value {
        let version = |index: usize| {
            let size = if index == 1 && self.renames { "replicas" } else { "size" };
            json!({
                "name": NAMES[index], "served": self.versions[index].served, "storage": self.storage == index,
                "schema": {"openAPIV3Schema": self.versions[index].schema(size)},
                "additionalPrinterColumns": [{"name": self.marker(), "type": "string", "jsonPath": ".spec.x"}],
            })
        };
        let conversion = match self.has_webhook {
            true => converter.crd("Any").build()["spec"]["conversion"].take(),
            false => json!({"strategy": "None", "webhook": null}),
        };
        json!({"spec": {"versions": [version(0), version(1)], "conversion": conversion}})
    }

    fn served(&self) -> impl Iterator<Item = usize> {
        (0..2).filter(|version| self.versions[*version].served)
    }
}

/// A CRD with one object.
struct Kind<'a> {
    name: String,
    api: Client,
    converter: &'a Converter,
}

impl<'a> Kind<'a> {
    fn create(cluster: &Cluster, converter: &'a Converter, name: String, labels: Value, spec: &Spec) -> Self {
        let mut patch = spec.patch(converter);
        patch["spec"]["conversion"].as_object_mut().unwrap().retain(|_, part| !part.is_null());
        let crd = TestCrd::new(&name, json!({})).set("/metadata/labels", labels);
        let crd = ["versions", "conversion"]
            .iter()
            .fold(crd, |crd, key| crd.set(&format!("/spec/{key}"), patch["spec"][key].take()));
        let mut kind = Self { name, api: cluster.api.client(), converter };
        assert_eq!(kind.api.post(CRDS, &crd.build()).unwrap().status, 201);
        let object = json!({"apiVersion": "example.com/v1", "kind": kind.name, "metadata": {"name": "a"},
            "spec": {"size": 777, "y": {"key": "precious"}}});
        let path = format!("{}/a?fieldManager=gitops", kind.path(0));
        wait_until("the first object", || {
            kind.api.patch(&path, "application/apply-patch+yaml", &object).unwrap().status == 201
        });
        kind
    }

    fn path(&self, version: usize) -> String {
        format!("/apis/example.com/{}/namespaces/default/{}s", NAMES[version], self.name.to_lowercase())
    }

    /// Returns once an update that is admitted has taken effect.
    fn update(&mut self, spec: &Spec) -> Reply {
        let path = format!("{CRDS}/{}s.example.com", self.name.to_lowercase());
        let reply = self.api.patch(&path, MERGE, &spec.patch(self.converter)).unwrap();
        if reply.status == 200 {
            let path = format!("{}/a", self.path(spec.served().next().unwrap()));
            self.api.accept = "application/json;as=Table;g=meta.k8s.io;v=v1";
            wait_until("the new spec", || self.api.get(&path).unwrap().text.contains(&spec.marker()));
            self.api.accept = "*/*";
        }
        reply
    }

    fn read(&mut self, version: usize) -> Value {
        let path = format!("{}/a", self.path(version));
        once_available(|| self.api.get(&path).unwrap()).json()
    }

    fn edit(&mut self, version: usize, text: &str, query: &str) -> Reply {
        let path = format!("{}/a{query}", self.path(version));
        once_available(|| self.api.patch(&path, MERGE, &json!({"spec": {"x": text}})).unwrap())
    }

    /// What goes wrong for a client of each served version that reads the object, edits it, or restores a backup of it.
    fn faults(&mut self, spec: &Spec) -> Faults {
        let mut faults = Faults::new();
        for version in spec.served() {
            let mut read = self.read(version);
            let edited = self.edit(version, "tried", "?dryRun=All");
            let has_values =
                |object: &Value| ["precious", "777"].iter().all(|value| object["spec"].to_string().contains(value));
            if !has_values(&read) || (edited.status == 200 && !has_values(&edited.json())) {
                faults.insert((version, Fault::Lost));
            }
            // What the edit would store has to be valid too.
            for object in [&mut read, &mut edited.json()] {
                object["metadata"] = json!({"name": "copy"});
                let path = format!("{}?dryRun=All", self.path(version));
                if once_available(|| self.api.post(&path, object).unwrap()).status != 201 {
                    faults.insert((version, Fault::Refused));
                }
            }
        }
        faults
    }
}

/// The API server answers 503 while it replaces a CRD's handler, which says nothing about the object.
fn once_available(mut send: impl FnMut() -> Reply) -> Reply {
    let mut reply = send();
    wait_until("the CRD's handler", || {
        if reply.status == 503 {
            reply = send();
        }
        reply.status != 503
    });
    reply
}

/// The API server gets slower with each CRD.
impl Drop for Kind<'_> {
    fn drop(&mut self) {
        for path in [self.path(0), self.path(1), format!("{CRDS}/{}s.example.com", self.name.to_lowercase())] {
            drop(self.api.send("DELETE", &path, ""));
        }
    }
}

#[derive(Default, Debug)]
struct Outcome {
    admitted: usize,
    denied: usize,
    wrong: Vec<String>,
}

/// The denials that are right although the twin shows no fault. `object` is as it read under the spec `now`.
fn is_justified_otherwise(denial: &str, object: &Value, now: &Spec) -> bool {
    let (mode, is_owned) =
        (&object["spec"]["mode"], object["metadata"]["managedFields"].to_string().contains("f:mode"));
    let is_default = now
        .versions
        .iter()
        .any(|version| version.schema("size").pointer("/properties/spec/properties/mode/default") == Some(mode));
    // The object's manifest names v1.
    denial.contains("stored/applied-through-unserved-version")
        // A former default is a stored value like any other, and so is one that a manager may have sent.
        || (denial.contains("would erase .spec.mode") && (is_owned || !is_default))
        // No read shows what a version holds that is not served and lies behind a webhook.
        || (denial.contains("no read shows the field") && now.has_webhook)
        // Only etcd knows what it holds there, and the denial says how to settle that.
        || (denial.contains("may make the only stored object invalid") && denial.contains("kubectl annotate guarded"))
}

fn run_history(cluster: &Cluster, converter: &Converter, seed: u64, outcome: &Mutex<Outcome>) {
    let (mut random, mut now) = (Rng::with_seed(seed), Spec::first(seed.is_multiple_of(3)));
    let mut guarded = Kind::create(cluster, converter, format!("Guarded{seed}"), json!({}), &now);
    let mut twin = Kind::create(cluster, converter, format!("Twin{seed}"), json!({"twin": "yes"}), &now);
    let (mut faults, mut history) = (Faults::new(), Vec::new());
    for step in 0..STEPS {
        let next = now.after_a_step(&mut random);
        let object = twin.read(now.served().next().unwrap());
        assert_eq!(twin.update(&next).status, 200);
        let next_faults = twin.faults(&next);
        let new_faults = &next_faults - &faults;
        // Until a version is served, nothing shows what a webhook gives its clients. `crdgate roundtrip` tests that.
        let is_harm = |(version, _): &(usize, Fault)| now.versions[*version].served || !next.has_webhook;
        let reply = guarded.update(&next);
        let is_admitted = reply.status == 200;
        let is_wrong = match is_admitted {
            true => new_faults.iter().any(is_harm),
            // What is harmed already may be harmed in a second way.
            false => next_faults.is_empty() && !is_justified_otherwise(&reply.text, &object, &now),
        };
        if is_wrong {
            let verdict = if is_admitted { "admitted".into() } else { reply.json()["message"].take() };
            return outcome
                .lock()
                .unwrap()
                .wrong
                .push(format!("seed {seed}: {history:#?}\nto {next:?}\ngives {new_faults:?}: {verdict}"));
        } else if !is_admitted {
            outcome.lock().unwrap().denied += 1;
            assert_eq!(twin.update(&now).status, 200);
            continue;
        }
        outcome.lock().unwrap().admitted += 1;
        history.push(format!("{next:?}"));
        (now, faults) = (next, next_faults);
        let sound = now.served().filter(|version| faults.iter().all(|(faulty, _)| faulty != version));
        if let Some(version) = random.choice(Vec::from_iter(sound)).filter(|_| random.u8(..3) == 0) {
            history.push(format!("a write through {}", NAMES[version]));
            for kind in [&mut guarded, &mut twin] {
                assert_eq!(kind.edit(version, &format!("step {step}"), "").status, 200);
            }
        }
    }
}

/// `HISTORIES=300` runs more of them.
#[test]
#[ignore = "needs a control plane"]
fn denies_exactly_the_steps_that_harm_an_object() {
    let histories = std::env::var("HISTORIES").map_or(48, |count| count.parse().unwrap());
    let cluster = Cluster::start();
    let converter = Converter::start(&cluster);
    let only_guarded =
        r#"--set-json webhook.objectSelector={"matchExpressions":[{"key":"twin","operator":"DoesNotExist"}]}"#;
    let _install = Install::new(&cluster, &format!("{SEES_EXAMPLE} {only_guarded}"));
    let outcome = Mutex::new(Outcome::default());
    std::thread::scope(|scope| {
        for first in 0..AT_ONCE {
            let (cluster, converter, outcome) = (&cluster, &converter, &outcome);
            scope.spawn(move || {
                (first..histories)
                    .step_by(AT_ONCE as usize)
                    .for_each(|seed| run_history(cluster, converter, seed, outcome))
            });
        }
    });
    let outcome = outcome.into_inner().unwrap();
    println!("{} steps were admitted, and {} denied", outcome.admitted, outcome.denied);
    assert!(outcome.wrong.is_empty(), "{} histories went wrong:\n{}", outcome.wrong.len(), outcome.wrong.join("\n\n"));
    assert!(outcome.admitted > outcome.denied && outcome.denied as u64 >= histories, "{outcome:?}");
}
