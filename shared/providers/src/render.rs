//! Turning an order into a model's inputs.

use reelq_core::{Model, Prompt, Role, Size};
use serde_json::{Map, Value};
use url::Url;

/// One video to ask for.
pub struct Render<'a> {
    pub prompt: &'a Prompt,
    pub seconds: u32,
    pub size: &'a Size,
    pub images: &'a [(Role, Url)],
    pub callback: Option<Url>,
}

/// The fields in which a provider usually takes a request's values. An empty name is no field.
pub(crate) struct UsualFields {
    pub prompt: &'static str,
    pub seconds: &'static str,
    pub seconds_text: &'static str,
    pub size: &'static str,
    pub first_frame: &'static str,
    /// The value that stands for an image.
    pub image: fn(Role, &Url) -> Value,
}

impl UsualFields {
    pub const COMMON: Self = Self {
        prompt: "prompt",
        seconds: "duration",
        seconds_text: "",
        size: "size",
        first_frame: "image",
        image: |_, link| link.as_str().into(),
    };
}

impl Render<'_> {
    /// The extras go in first, so they cannot replace what was priced.
    pub(crate) fn inputs(&self, model: &Model, usual: UsualFields) -> Value {
        let mut body = Value::Object(Map::new());
        merge(&mut body, &model.extra);
        merge(&mut body, &self.size.extra);
        let fields = &model.fields;
        let size = self.size.send_as.as_ref().unwrap_or(&self.size.size);
        let text = format!("{}{}", self.seconds, fields.seconds_unit.as_deref().unwrap_or(""));
        let mut values = [
            (fields.seconds.as_deref(), usual.seconds, Value::from(self.seconds)),
            (fields.seconds_text.as_deref(), usual.seconds_text, text.into()),
            (fields.size.as_deref(), usual.size, size.as_str().into()),
        ];
        // Where the policy names a field that the provider usually has for something else, the policy wins.
        values.sort_by_key(|(named, ..)| named.is_some());
        for (named, usual, value) in values {
            set(&mut body, named.unwrap_or(usual), value);
        }
        for (role, link) in self.images {
            let path = match role {
                Role::FirstFrame => fields.first_frame.as_deref().unwrap_or(usual.first_frame),
                Role::LastFrame => fields.last_frame.as_deref().unwrap_or(""),
            };
            set(&mut body, path, (usual.image)(*role, link));
        }
        set(&mut body, usual.prompt, self.prompt.expose().into());
        body
    }
}

fn field<'a>(object: &'a mut Value, name: &str) -> &'a mut Value {
    if !object.is_object() {
        *object = Value::Object(Map::new());
    }
    &mut object[name]
}

fn set(body: &mut Value, dotted_path: &str, value: Value) {
    if let Some(path) = dotted_path.strip_suffix("[]") {
        let list = path.split('.').fold(body, field);
        *list = list.as_array().into_iter().flatten().cloned().chain([value]).collect();
    } else if !dotted_path.is_empty() {
        *dotted_path.split('.').fold(body, field) = value;
    }
}

fn merge(body: &mut Value, extra: &Map<String, Value>) {
    for (name, value) in extra {
        match value {
            Value::Object(inner) => merge(field(body, name), inner),
            _ => *field(body, name) = value.clone(),
        }
    }
}
