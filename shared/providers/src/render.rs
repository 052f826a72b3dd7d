//! Turning an order into a model's inputs.

use reelq_core::{MediaKind, Model, Options, Prompt, Role, Size};
use serde_json::{Map, Value, json};
use url::Url;

/// One video to ask for.
pub struct Render<'a> {
    pub prompt: &'a Prompt,
    pub seconds: u32,
    pub size: &'a Size,
    /// Its files, of any kind.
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
    /// The value that stands for a file in a role of the model's own.
    pub file: fn(MediaKind, &Url) -> Value,
    /// The value that stands for a frame.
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
        file: |_, link| link.as_str().into(),
    };
}

impl Render<'_> {
    pub(crate) fn has_image(&self) -> bool {
        self.images.iter().any(|(role, _)| *role == Role::FirstFrame)
    }

    /// The extras go in first, so they cannot replace what was priced.
    pub(crate) fn inputs(&self, model: &Model, options: &Options, usual: UsualFields) -> Value {
        let mut body = Value::Object(Map::new());
        merge(&mut body, &model.extra);
        merge(&mut body, &self.size.extra);
        for (name, option, value) in model.values_of(options) {
            set(&mut body, option.field.as_ref().unwrap_or(name), option.to_send(value));
        }
        let fields = model.fields_for(self.has_image());
        let text = format!("{}{}", self.seconds, fields.seconds_unit.as_deref().unwrap_or(""));
        let mut values = [
            (fields.seconds.as_deref(), usual.seconds, Value::from(self.seconds)),
            (fields.seconds_text.as_deref(), usual.seconds_text, text.into()),
            (fields.size.as_deref(), usual.size, model.size_to_send(self.size, self.has_image()).into()),
        ];
        // Where the policy names a field that the provider usually has for something else, the policy wins.
        values.sort_by_key(|(named, ..)| named.is_some());
        for (named, usual, value) in values {
            set(&mut body, named.unwrap_or(usual), value);
        }
        for (role, link) in self.images {
            match (role, model.media.get(role)) {
                (_, Some(media)) => {
                    set(&mut body, media.field.as_deref().unwrap_or(role.as_str()), (usual.file)(media.kind, link))
                }
                (Role::FirstFrame, None) => set(
                    &mut body,
                    fields.first_frame.as_deref().unwrap_or(usual.first_frame),
                    (usual.image)(*role, link),
                ),
                (Role::LastFrame, None) => {
                    set(&mut body, fields.last_frame.as_deref().unwrap_or(""), (usual.image)(*role, link))
                }
                (Role::Named(_), None) => {}
            }
        }
        if !self.prompt.expose().trim().is_empty() {
            set(&mut body, usual.prompt, self.prompt.expose().into());
        }
        body
    }
}

/// The options and roles whose field is also something else's, so that one of the two would be priced and not sent.
pub(crate) fn clashes(model: &Model, has_image: bool, usual: UsualFields) -> Vec<String> {
    let fields = model.fields_for(has_image);
    let mut taken = vec![
        usual.prompt,
        "model",
        "callback_url",
        fields.seconds.as_deref().unwrap_or(usual.seconds),
        fields.seconds_text.as_deref().unwrap_or(usual.seconds_text),
        fields.size.as_deref().unwrap_or(usual.size),
        fields.last_frame.as_deref().unwrap_or(""),
    ];
    taken.extend(model.takes(Role::FirstFrame).then_some(fields.first_frame.as_deref().unwrap_or(usual.first_frame)));
    let options = model.options.iter().map(|(name, option)| (name.as_str(), &option.field));
    let media = model.media.iter().map(|(role, media)| (role.as_str(), &media.field));
    let mut clashes = Vec::new();
    for (name, field) in options.chain(media) {
        let field = field.as_deref().unwrap_or(name);
        if taken.iter().any(|other| overlap(field, other)) {
            clashes.push(format!("the field `{field}` of `{name}` is already in use"));
        }
        taken.push(field);
    }
    clashes
}

/// Several things may add to one list.
fn overlap(a: &str, b: &str) -> bool {
    let [(a, a_adds), (b, b_adds)] =
        [a, b].map(|path| path.split_once("[]").map_or((path, false), |(list, _)| (list, true)));
    let is_within = |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
    (a == b && !(a_adds && b_adds)) || is_within(a, b) || is_within(b, a)
}

fn field<'a>(object: &'a mut Value, name: &str) -> &'a mut Value {
    if !object.is_object() {
        *object = Value::Object(Map::new());
    }
    &mut object[name]
}

fn set(body: &mut Value, dotted_path: &str, value: Value) {
    if let Some((path, inside)) = dotted_path.split_once("[]") {
        let value =
            inside.rsplit('.').filter(|name| !name.is_empty()).fold(value, |value, name| json!({ name: value }));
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
