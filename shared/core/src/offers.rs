//! What a caller may order.

use std::collections::BTreeMap;

use crate::admission::require_allowed;
use crate::{Caller, ClassName, Feature, Model, ModelName, Plan, Policy, Role};

/// A model that a caller may order, with the lengths that each of the caller's features allows.
#[derive(Debug)]
pub struct Offer<'a> {
    pub name: &'a ModelName,
    pub model: &'a Model,
    pub features: BTreeMap<&'a Feature, Vec<u32>>,
}

pub fn offers<'a>(caller: &Caller, plan: &'a Plan, policy: &'a Policy) -> Vec<Offer<'a>> {
    let lengths = |class: &ClassName, name, model: &Model| -> Vec<u32> {
        let takes =
            |seconds, roles| require_allowed((plan, &policy.classes[class]), name, model, seconds, roles).is_ok();
        let allowed = |seconds: &u32| takes(*seconds, &[][..]) || takes(*seconds, &[Role::FirstFrame]);
        model.seconds.iter().copied().filter(allowed).collect()
    };
    let offer = |(name, model)| {
        let usable = plan.features.iter().filter(|(feature, _)| caller.may_use(feature));
        let features = usable.map(|(feature, class)| (feature, lengths(class, name, model)));
        Offer { name, model, features: features.filter(|(_, seconds)| !seconds.is_empty()).collect() }
    };
    policy.models.iter().map(offer).filter(|offer| !offer.features.is_empty()).collect()
}
