//! An AdmissionReview: the request in it, and the envelope for the answer.

use std::collections::BTreeMap;

use crdgate_common::json::size::most_bytes;
use crdgate_common::json::{items, strings, text};
use crdgate_common::words::{kind_of, listed, shown};
use crdgate_model::crd;
use crdgate_model::plan::{argo_cd, helm};
use crdgate_rules::policy::{Requester, User};
use crdgate_rules::report::admission::Response;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::limits::MOST_ITEMS;
use super::refusal::Refusal;

const KIND: &str = "AdmissionReview";
const API_VERSIONS: &[&str] = &["admission.k8s.io/v1", "admission.k8s.io/v1beta1"];
const OPERATIONS: &[&str] = &["CREATE", "UPDATE", "DELETE", "CONNECT"];
const OBJECT: &str = "an object";
/// The review, its request, and the objects in that.
const OUTER_LEVELS: usize = 3;

pub struct Review {
    pub request: Request,
    /// Null on a deletion.
    pub object: Value,
    /// Null on a creation.
    pub old_object: Value,
    /// Neither object takes more than this as JSON.
    pub most_bytes: usize,
    /// It nests past the limit, so the objects hold their deep members, such as `spec`, as text.
    pub is_too_deep: bool,
}

/// Who asks to do what.
pub struct Request {
    api_version: &'static str,
    pub uid: String,
    pub operation: &'static str,
    pub kind: String,
    pub name: String,
    /// `default` where the review names none.
    pub namespace: String,
    pub user: String,
    pub groups: Vec<String>,
    /// All that the API server knows of the user, to ask what they may do.
    pub user_info: Value,
    pub is_from_helm: bool,
    pub is_from_argo_cd: bool,
    /// The installed object has the marks of a Helm release.
    pub is_in_release: bool,
    pub dry_run: bool,
}

impl Review {
    pub fn parse(body: &[u8]) -> Result<Self, Refusal> {
        let review = Self::read(body).map_err(Refusal::Malformed)?;
        if count_items(&review.object).max(count_items(&review.old_object)) > MOST_ITEMS {
            return Err(Refusal::TooManyItems(MOST_ITEMS));
        }
        Ok(review)
    }

    fn read(body: &[u8]) -> Result<Self, String> {
        let body =
            str::from_utf8(body).map_err(|_| "the body is not JSON: it is not UTF-8")?.trim_start_matches('\u{feff}');
        let (mut review, is_too_deep) = json(body)
            .map_err(|error| format!("the body is not JSON: {}", error.to_string().replace("EOF", "it ends")))?;
        expect_object(&review, "the body")?;
        one_of(&review["kind"], "kind", &[KIND])?;
        let api_version = one_of(&review["apiVersion"], "apiVersion", API_VERSIONS)?;
        let mut request = take(&mut review, "request");
        expect_object(&request, "request")?;
        let uid = request["uid"].as_str().filter(|uid| !uid.is_empty());
        let uid = uid.ok_or_else(|| unexpected(&request["uid"], "request.uid", "a string that is not empty"))?.into();
        let operation = one_of(&request["operation"], "request.operation", OPERATIONS)?;

        let (object, old_object) = (take(&mut request, "object"), take(&mut request, "oldObject"));
        if matches!(operation, "CREATE" | "UPDATE") {
            expect_object(&object, "request.object")?;
        }
        // Without the old CRD, a breaking update would pass for a creation.
        if !old_object.is_null() || (operation == "UPDATE" && object["kind"] == crd::KIND) {
            expect_object(&old_object, "request.oldObject")?;
        }
        // `request.name` is empty on a collection delete.
        let subject = if object.is_null() { &old_object } else { &object };
        let either = |own: &Value, stated: &Value| own.as_str().unwrap_or(text(stated)).to_owned();
        let field_manager = text(&request["options"]["fieldManager"]);
        let request = Request {
            api_version,
            uid,
            operation,
            kind: either(&subject["kind"], &request["kind"]["kind"]),
            name: either(&subject["metadata"]["name"], &request["name"]),
            namespace: request["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or("default").to_owned(),
            user: text(&request["userInfo"]["username"]).to_owned(),
            groups: strings(&request["userInfo"]["groups"]),
            is_from_helm: helm::is_helm(field_manager, &object),
            is_from_argo_cd: field_manager == argo_cd::FIELD_MANAGER
                || text(&request["userInfo"]["username"]).ends_with("argocd-application-controller"),
            is_in_release: helm::release_of(&old_object).is_some(),
            dry_run: request["dryRun"] == true,
            user_info: take(&mut request, "userInfo"),
        };
        Ok(Self { request, object, old_object, most_bytes: most_bytes(body.as_bytes()), is_too_deep })
    }
}

impl Request {
    /// The only Secrets that the chart sends are those of Helm releases.
    pub fn is_release(&self) -> bool {
        self.kind == "Secret"
    }

    pub fn requester(&self) -> Requester<'_> {
        Requester { now: jiff::Timestamp::now(), user: Some(User { name: &self.user, groups: &self.groups }) }
    }

    /// The AdmissionReview that answers this request, in the version in which it came.
    pub fn answer(&self, response: &Response) -> Result<Vec<u8>, Refusal> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope<'a> {
            api_version: &'a str,
            kind: &'a str,
            response: &'a Response,
        }
        serde_json::to_vec(&Envelope { api_version: self.api_version, kind: KIND, response })
            .map_err(|_| Refusal::Failed)
    }
}

/// Those of nested Lists too.
fn count_items(object: &Value) -> usize {
    items(&object["items"]).iter().map(|item| 1 + count_items(item)).sum()
}

fn take(object: &mut Value, key: &str) -> Value {
    object.get_mut(key).map(Value::take).unwrap_or_default()
}

/// The API server takes deeper CRDs than crdgate reads. Those still need an answer that a person gets to see.
fn json(body: &str) -> serde_json::Result<(Value, bool)> {
    match serde_json::from_str(body) {
        Err(error) if error.to_string().starts_with("recursion limit") => {
            Ok((outline(serde_json::from_str(body)?, OUTER_LEVELS), true))
        }
        parsed => Ok((parsed?, false)),
    }
}

fn outline(raw: &RawValue, levels: usize) -> Value {
    match levels.checked_sub(1).map(|rest| (rest, serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get()))) {
        Some((rest, Ok(members))) => members.into_iter().map(|(key, member)| (key, outline(member, rest))).collect(),
        _ => serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().into()),
    }
}

fn expect_object(value: &Value, place: &str) -> Result<(), String> {
    if value.is_object() { Ok(()) } else { Err(unexpected(value, place, OBJECT)) }
}

fn one_of(value: &Value, place: &str, choices: &[&'static str]) -> Result<&'static str, String> {
    let choice = choices.iter().copied().find(|choice| value == choice);
    choice.ok_or_else(|| unexpected(value, place, &listed(choices, "or")))
}

fn unexpected(value: &Value, place: &str, expected: &str) -> String {
    let found = match value {
        Value::Null => "missing".to_owned(),
        // Where an object is expected, a string may be that object as JSON, and so a whole Secret.
        Value::String(_) if expected != OBJECT => shown(value),
        _ => kind_of(value).to_owned(),
    };
    format!("{place} is {found}, and must be {expected}")
}
