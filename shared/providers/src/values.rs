//! Reading ids, links and words out of providers' JSON.

use reelq_core::{JobId, Money, Prompt};
use serde_json::Value;
use url::Url;

pub fn job_id(value: &Value) -> Option<JobId> {
    value.as_str()?.parse().ok()
}

pub fn link(value: &Value) -> Option<Url> {
    value.as_str()?.parse().ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https"))
}

/// A model's output is a link, a list or an object. Among several links, the one that names a video wins.
pub fn video(output: &Value) -> Option<Url> {
    let links: Vec<Url> = match output {
        Value::Array(items) => items.iter().filter_map(video).collect(),
        Value::Object(fields) => fields.values().filter_map(video).collect(),
        _ => return link(output),
    };
    let is_video = |url: &&Url| [".mp4", ".webm", ".mov"].iter().any(|ending| url.path().ends_with(ending));
    links.iter().find(is_video).or(links.first()).cloned()
}

/// The words of an error that is a string, or an object with a `message`.
pub fn words(error: &Value) -> &str {
    error.as_str().or(error["message"].as_str()).unwrap_or("")
}

/// The prompt among a listed job's inputs.
pub fn prompt(inputs: &Value) -> Option<Prompt> {
    inputs["prompt"].as_str().map(|text| text.to_owned().into())
}

/// A number of units that are each worth `millionths` of a dollar.
pub fn cost(units: &Value, millionths: f64) -> Option<Money> {
    units
        .as_f64()
        .map(|units| Money::from_millionths((units * millionths).round() as u64))
        .filter(|cost| *cost <= Money::LARGEST)
}
