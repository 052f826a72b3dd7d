//! Comparing what we would send with a provider's own description of a model.

use std::collections::BTreeSet;

use serde_json::Value;

/// A description that refers to itself is followed this far.
const DEEPEST: usize = 16;

pub enum Description {
    NoSuchModel,
    /// The model exists, and takes submits only for a named version.
    NeedsVersion,
    /// The model exists, and nothing is said of its inputs.
    Listed,
    Takes(Schema),
}

/// The little of JSON Schema that tells a wrong mapping: names, types, allowed values and what is required.
/// Unlike a validator it objects to an unknown field, which a provider would drop and then bill its default.
pub struct Schema {
    inputs: Value,
    /// What its `$ref`s point into.
    document: Value,
}

impl Description {
    pub fn listed_if(is_listed: bool) -> Self {
        if is_listed { Self::Listed } else { Self::NoSuchModel }
    }
}

impl Schema {
    pub fn new(inputs: &Value, document: &Value) -> Self {
        Self { inputs: inputs.clone(), document: document.clone() }
    }

    pub fn objections(&self, orders: impl Iterator<Item = Value>) -> Vec<String> {
        let all: BTreeSet<_> = orders.flat_map(|inputs| self.check(&self.inputs, &inputs, "", 0)).collect();
        all.into_iter().collect()
    }

    fn check(&self, schema: &Value, value: &Value, path: &str, depth: usize) -> Vec<String> {
        if depth > DEEPEST {
            return Vec::new();
        }
        let list = |name| schema[name].as_array().into_iter().flatten();
        let check = |schema, value, path: &str| self.check(schema, value, path, depth + 1);
        let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let target = schema["$ref"].as_str().and_then(|target| self.document.pointer(target.strip_prefix('#')?));
        let mut found: Vec<_> = list("allOf").chain(target).flat_map(|part| check(part, value, path)).collect();
        let choices = list("anyOf").chain(list("oneOf")).map(|choice| check(choice, value, path));
        found.extend(choices.min_by_key(Vec::len).unwrap_or_default());
        found.extend(objection_to(value, schema).map(|cause| format!("`{path}` would be {value}, and {cause}")));
        for item in value.as_array().into_iter().flatten() {
            found.extend(check(&schema["items"], item, path));
        }
        let (Some(fields), Some(known)) = (value.as_object(), schema["properties"].as_object()) else { return found };
        for (name, value) in fields {
            match known.get(name) {
                Some(schema) => found.extend(check(schema, value, &below(name))),
                None if schema["additionalProperties"] == true => {}
                None => found.push(format!("the model has no input `{}`", below(name))),
            }
        }
        let missing = list("required").filter_map(Value::as_str).filter(|name| !fields.contains_key(*name));
        found.extend(missing.map(|name| format!("the model needs `{}`, which would not be sent", below(name))));
        found
    }
}

fn objection_to(value: &Value, schema: &Value) -> Option<String> {
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return Some(format!("the model takes only {}", schema["enum"]));
    }
    let outside = |limit: &str, beyond: fn(&f64, &f64) -> bool| {
        let (number, bound) = value.as_f64().zip(schema[limit].as_f64())?;
        beyond(&number, &bound).then(|| format!("the model's {limit} is {bound}"))
    };
    let kind = schema["type"].as_str().filter(|kind| match *kind {
        "string" => !value.is_string(),
        "integer" | "number" => !value.is_number(),
        "boolean" => !value.is_boolean(),
        "array" => !value.is_array(),
        "null" => !value.is_null(),
        _ => false,
    });
    kind.map(|kind| format!("the model takes type {kind}"))
        .or(outside("minimum", f64::lt))
        .or(outside("maximum", f64::gt))
}
