//! Reading ids, links and words out of providers' JSON.

use std::fmt::Display;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reelq_core::{JobId, Money, Prompt, VideoType};
use serde_json::Value;
use url::Url;

/// A job makes a video, and perhaps a still or a log beside it.
const MOST_OUTPUTS: usize = 8;
/// What would end a path's segment, or be read as an escape. `Url` escapes the rest by itself.
const IN_SEGMENT: &AsciiSet = &CONTROLS.add(b'/').add(b'\\').add(b'%');

pub fn job_id(value: &Value) -> Option<JobId> {
    match value {
        Value::Number(number) => number.as_u64()?.to_string().parse().ok(),
        _ => value.as_str()?.trim().parse().ok(),
    }
}

/// A job's id as one segment of a path.
pub fn segment(job: &JobId) -> impl Display {
    utf8_percent_encode(job.as_str(), IN_SEGMENT)
}

pub fn link(value: &Value) -> Option<Url> {
    value.as_str()?.parse().ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https" | "data"))
}

/// A model's output is a link, a list or an object. The links that name a video come first.
pub fn outputs(output: &Value) -> Vec<Url> {
    let mut links: Vec<Url> = match output {
        Value::Array(items) => items.iter().flat_map(outputs).collect(),
        Value::Object(fields) => fields.values().flat_map(outputs).collect(),
        _ => Vec::from_iter(link(output)),
    };
    links.sort_by_key(|url| !names_video(url));
    links.truncate(MOST_OUTPUTS);
    links
}

fn names_video(url: &Url) -> bool {
    let has_ending = |kind: VideoType| url.path().rsplit_once('.').is_some_and(|(_, end)| end == kind.ending());
    url.as_str().starts_with("data:video/") || VideoType::ALL.into_iter().any(has_ending)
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
