//! Reviews that are damaged at random get a verdict or a 400, never a panic or a hang.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::server::Server;
use crate::support::crds::*;

fn elaborate() -> Value {
    let port =
        json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "maxLength": 9}}});
    let mut crd = crd(
        "Widget",
        json!({
            "name": {"type": "string", "pattern": "^[a-z]{1,5}(-\\d+)*$", "minLength": 1, "default": "a"},
            "mode": {"type": "string", "enum": ["on", "off"], "nullable": true},
            "since": {"type": "string", "format": "date-time"},
            "size": {"type": "integer", "minimum": 0, "maximum": 9, "multipleOf": 3, "exclusiveMaximum": true},
            "limit": {"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, {"type": "string"}]},
            "ports": {"type": "array", "maxItems": 4, "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
            "labels": {"type": "object", "maxProperties": 2, "additionalProperties": {"type": "number"}},
            "count": {"type": "integer", "x-kubernetes-validations": [{"rule": "self >= oldSelf && [1, 2].all(x, x < self)"}]},
        }),
    );
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"] = json!({"status": {}});
    version["selectableFields"] = json!([{"jsonPath": ".spec.mode"}]);
    version["additionalPrinterColumns"] = json!([{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}]);
    crd
}

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| pointers(member, format!("{at}/{key}"), found))
        }
        Value::Array(items) => {
            (0..).zip(items).for_each(|(index, item)| pointers(item, format!("{at}/{index}"), found))
        }
        _ => {}
    }
    found.push(at);
}

/// Puts an extreme value, another part of the review or a garbled copy in one place.
fn damage(review: &mut Value, dice: &mut Rng) {
    let extremes = json!([null, true, 0, -1, 0.5, i64::MAX, i64::MIN, u64::MAX, 1e308, "", "é\n\u{0}", [], {}, [null]]);
    let mut places = Vec::new();
    pointers(review, String::new(), &mut places);
    let (place, other) = (dice.choice(&places).unwrap(), dice.choice(&places).unwrap());
    let replacement = match (dice.usize(..3), review.pointer(place).unwrap()) {
        (0, _) => review.pointer(other).unwrap().clone(),
        (1, Value::String(text)) => {
            let mut characters: Vec<char> = text.chars().collect();
            characters.insert(
                dice.usize(..=characters.len()),
                dice.choice(['(', '[', '\\', '.', '9', 'é', '/', '*']).unwrap(),
            );
            String::from_iter(characters).into()
        }
        _ => dice.choice(extremes.as_array().unwrap()).unwrap().clone(),
    };
    *review.pointer_mut(place).unwrap() = replacement;
}

fn assert_survives(count: usize) {
    let mut list = outdated_list();
    list["items"].as_array_mut().unwrap().push(widgets());
    let seeds = [create(elaborate()), update(elaborate(), elaborate()), update(widgets(), elaborate()), create(list)];
    let (server, mut dice, mut judged) = (Server::start(&[]), Rng::with_seed(1), 0);
    let mut client = server.client();
    for _ in 0..count {
        let mut review = dice.choice(&seeds).unwrap().clone();
        (0..=dice.usize(..3)).for_each(|_| damage(&mut review, &mut dice));
        let mut body = review.to_string().into_bytes();
        if dice.usize(..10) == 0 {
            let index = dice.usize(..body.len());
            body[index] = dice.u8(..);
        }
        let reply = client.send("POST", "/validate", body.clone()).unwrap();
        assert!(matches!(reply.status, 200 | 400), "{reply:?} for {}", String::from_utf8_lossy(&body));
        judged += usize::from(reply.status == 200);
    }
    assert!(judged > count / 2, "only {judged} reviews reached the rules");
}

#[test]
fn survives_damaged_reviews() {
    assert_survives(300);
}

#[test]
#[ignore = "a long run"]
fn survives_100_000_damaged_reviews() {
    assert_survives(100_000);
}
