//! What a caller may order.

use std::collections::BTreeMap;

use super::Caller;
use crate::content::{MediaKind, Role};
use crate::ids::{ClassName, Feature, ModelName};
use crate::policy::{Class, Input, Model, Plan, Policy};
use crate::refusal::Refusal;

/// A model that a caller may order, with the inputs that any, and the lengths that each, of the caller's features allows.
#[derive(Debug)]
pub struct Offer<'a> {
    pub name: &'a ModelName,
    pub model: &'a Model,
    pub inputs: Vec<Input>,
    pub features: BTreeMap<&'a Feature, Vec<u32>>,
}

pub fn offers<'a>(caller: &Caller, plan: &'a Plan, policy: &'a Policy) -> Vec<Offer<'a>> {
    let offer = |(name, model): (&'a ModelName, &'a Model)| {
        let usable = || plan.features.iter().filter(|(feature, _)| caller.may_use(feature));
        let takes = |class: &ClassName, seconds: u32, input: Input| {
            // A model whose only images are references takes those in place of a frame.
            let image = model
                .roles()
                .into_iter()
                .find(|(_, media)| media.kind == MediaKind::Image)
                .map_or(Role::FirstFrame, |(role, _)| role);
            let roles = if input == Input::Text { &[][..] } else { &[image] };
            require_allowed((plan, &policy.classes[class]), name, model, seconds, roles).is_ok()
        };
        let lengths = |class| -> Vec<u32> {
            let is_taken = |seconds: &u32| model.inputs.iter().any(|input| takes(class, *seconds, *input));
            model.seconds.iter().copied().filter(is_taken).collect()
        };
        let is_taken = |input: &Input| {
            usable().any(|(_, class)| model.seconds.iter().any(|seconds| takes(class, *seconds, *input)))
        };
        let features = usable().map(|(feature, class)| (feature, lengths(class)));
        Offer {
            name,
            model,
            inputs: model.inputs.iter().copied().filter(is_taken).collect(),
            features: features.filter(|(_, seconds)| !seconds.is_empty()).collect(),
        }
    };
    policy.models.iter().map(offer).filter(|offer| !offer.features.is_empty()).collect()
}

pub(super) fn require_allowed(
    (plan, class): (&Plan, &Class),
    name: &ModelName,
    model: &Model,
    seconds: u32,
    roles: &[Role],
) -> Result<(), Refusal> {
    let has_image = roles.iter().any(|role| model.media.get(role).is_none_or(|media| media.kind == MediaKind::Image));
    let input = if has_image { Input::Image } else { Input::Text };
    let cause = if !plan.allows_model(name) {
        format!("This plan does not include the model `{name}`.")
    } else if !class.allows_model(name) {
        format!("This feature does not allow the model `{name}`.")
    } else if !class.allows_length(seconds) {
        format!("This feature does not allow a length of {seconds} seconds.")
    } else if !class.inputs.contains(&input)
        || (roles.is_empty() && !model.inputs.contains(&Input::Text))
        || !roles.iter().all(|role| model.takes(*role))
    {
        format!(
            "With this feature, `{name}` does not take {}.",
            if roles.is_empty() { "a text prompt alone" } else { "these files" }
        )
    } else {
        return Ok(());
    };
    Err(Refusal::InputNotAllowed(cause))
}
