//! Answering what the rules ask of a cluster.

use crdgate_common::json::size::json_bytes;
use crdgate_model::plan::{Address, Answer, Listed, Lookup, Permission};
use futures_util::{StreamExt, stream};
use hyper::Method;
use serde_json::{Value, json};

use super::client::JSON;
use super::error::if_found;
use super::live::path;
use super::{Cluster, Deadline, Error, Reader};

/// An answer may lead to another question, as a policy does to its parameters.
pub const MOST_ROUNDS: usize = 10;
const AT_ONCE: usize = 16;
const MOST_LOOKUPS: usize = 4000;
/// Of the objects that one list keeps.
const MOST_BYTES: usize = 4 << 20;
const USER_REVIEWS: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

struct Kept {
    mention: String,
    objects: Vec<Value>,
    room: usize,
}

impl Cluster {
    pub async fn answer(&self, lookups: Vec<Lookup>, reader: Reader<'_>) -> Vec<(Lookup, Answer)> {
        let answer = async |lookup: Lookup| {
            let answer = reader.deadline.bound(self.look_up(&lookup, reader.user)).await;
            (lookup, answer.unwrap_or_else(|error| Answer::Unread(error.to_string())))
        };
        let answers: Vec<_> = lookups.into_iter().take(MOST_LOOKUPS).map(answer).collect();
        stream::iter(answers).buffer_unordered(AT_ONCE).collect().await
    }

    async fn look_up(&self, lookup: &Lookup, user: Option<&Value>) -> Result<Answer, Error> {
        Ok(match lookup {
            Lookup::Object(address) | Lookup::List(address, _) if user.is_some() && address.is_of_secrets() => {
                Answer::Withheld
            }
            Lookup::Object(address) => Answer::Objects(Vec::from_iter(self.object(address).await?)),
            Lookup::List(address, listed) => {
                Answer::Objects(if_found(self.listed(address, listed, MOST_BYTES).await)?.unwrap_or_default())
            }
            Lookup::Permission(permission) => match self.holds(user, permission).await? {
                true => Answer::Allowed,
                false => Answer::Refused(String::new()),
            },
            Lookup::User => {
                let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
                let answer: Value = self.post(USER_REVIEWS, &review).await?;
                Answer::Objects(vec![answer["status"]["userInfo"].clone()])
            }
            Lookup::DryRun { address, object, is_update } => self.dry_run(address, object, *is_update).await?,
        })
    }

    /// Fails once the objects that it keeps pass `most_bytes`.
    pub async fn listed(&self, address: &Address, listed: &Listed, most_bytes: usize) -> Result<Vec<Value>, Error> {
        let keep = |kept: &mut Kept, json: &[u8]| {
            if memchr::memmem::find(json, kept.mention.as_bytes()).is_some() {
                let mut object: Value = serde_json::from_slice(json)?;
                object.get_mut("metadata").and_then(Value::as_object_mut).map(|it| it.remove("managedFields"));
                kept.room = kept.room.checked_sub(json_bytes(&object)).ok_or(Error::TooManyObjects)?;
                kept.objects.push(object);
            }
            Ok(())
        };
        let (cluster, mention) = match listed {
            Listed::Objects => (self.clone(), String::new()),
            Listed::Metadata => (self.for_metadata(), String::new()),
            Listed::Mentioning(text) => (self.clone(), text.clone()),
        };
        let (kept, outcome) = cluster
            .each(&path(address)?, Deadline::default(), Kept { mention, objects: Vec::new(), room: most_bytes }, keep)
            .await;
        outcome.map(|_| kept.objects)
    }

    /// An update is sent as a patch, which is the permission that the appliers need.
    async fn dry_run(&self, address: &Address, object: &str, is_update: bool) -> Result<Answer, Error> {
        let (method, path, media_type, body) = match is_update {
            true => {
                let patch = format!(r#"[{{"op":"replace","path":"","value":{object}}}]"#);
                (Method::PATCH, path(address)?, "application/json-patch+json", patch)
            }
            false => {
                (Method::POST, path(&Address { name: String::new(), ..address.clone() })?, JSON, object.to_owned())
            }
        };
        let refusal = self.refusal(method, &format!("{path}?dryRun=All"), media_type, body.into()).await?;
        Ok(refusal.map_or(Answer::Allowed, Answer::Refused))
    }

    /// Without a `user`, it asks for whoever has the credentials.
    pub(super) async fn holds(&self, user: Option<&Value>, permission: &Permission) -> Result<bool, Error> {
        let Permission { verb, group, resource, namespace, name } = permission;
        let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let mut spec = match permission.is_for_url() {
            true => json!({"nonResourceAttributes": {"verb": verb, "path": resource}}),
            false => json!({"resourceAttributes": {"verb": verb, "group": group, "resource": plural,
                "subresource": subresource, "namespace": namespace, "name": name}}),
        };
        let kind = if user.is_some() { "SubjectAccessReview" } else { "SelfSubjectAccessReview" };
        if let Some((user, spec)) = user.zip(spec.as_object_mut()) {
            let keys = [("user", "username"), ("uid", "uid"), ("groups", "groups"), ("extra", "extra")];
            spec.extend(keys.map(|(key, in_user_info)| (key.to_owned(), user[in_user_info].clone())));
        }
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
        let answer: Value =
            self.post(&format!("/apis/authorization.k8s.io/v1/{}s", kind.to_lowercase()), &review).await?;
        Ok(answer["status"]["allowed"] == true)
    }
}
