//! Small reviews that would take minutes or gigabytes to judge in full.

use serde_json::{Value, json};

use crate::server::{Server, assert_judges};
use crate::support::crds::{crd, create, list, object};
use crate::support::helm::release_secret;
use crate::support::{assert_mentions, wait_until};

/// A CRD whose defaults make ten million objects, and an object that takes them.
fn multiplying_defaults() -> Value {
    let level = |inner: Value, _| json!({"type": "array", "default": vec![json!({}); 10], "items": {"type": "object", "properties": {"a": inner}}});
    let schema = (0..7).fold(json!({"type": "string", "default": "x"}), level);
    list(vec![crd("Widget", json!({"a": schema})), object("Widget", "a", json!({}))])
}

#[test]
fn gives_up_on_costly_reviews_and_goes_on_answering() {
    let server = Server::start(&[]);
    let release = release_secret("costly", "pending-install", &multiplying_defaults().to_string());
    for (review, is_allowed) in
        [(create(multiplying_defaults()), false), (create(release), true)].iter().cycle().take(6)
    {
        let response = server.answer("/validate", review);
        assert_eq!(response["allowed"], *is_allowed);
        assert_mentions(&response.to_string(), &["input/past-limit", "limit on work"]);
    }
    assert_judges(&mut server.client());
}

#[test]
fn answers_an_ordinary_review_ahead_of_costly_ones() {
    let server = Server::start(&[]);
    std::thread::scope(|scope| {
        let post = || scope.spawn(|| server.answer("/validate", &create(multiplying_defaults())));
        let costly: Vec<_> = (0..8).map(|_| post()).collect();
        wait_until("the first of them", || costly.iter().any(|review| review.is_finished()));
        assert_judges(&mut server.client());
        assert!(costly.iter().filter(|review| !review.is_finished()).count() > 2);
    });
}
