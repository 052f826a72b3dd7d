//! One adapter for each provider's wire format.

mod fal;
mod openrouter;
mod replicate;
mod runway;
mod russiaapi;

use reelq_core::{Model, Pool, ProviderKind};
use url::Url;

use crate::callback::{Callback, Forged, IncomingCallback};
use crate::wire::{Abilities, Wire};

pub(crate) fn wire(kind: ProviderKind) -> &'static dyn Wire {
    match kind {
        ProviderKind::RussiaApi => &russiaapi::RussiaApi,
        ProviderKind::Replicate => &replicate::Replicate,
        ProviderKind::OpenRouter => &openrouter::OpenRouter,
        ProviderKind::Fal => &fal::Fal,
        ProviderKind::Runway => &runway::Runway,
    }
}

pub fn abilities(kind: ProviderKind) -> Abilities {
    wire(kind).abilities()
}

/// Whether a model's images go inside the request, in place of links.
pub fn inlines_images(pool: &Pool, model: &Model) -> bool {
    model.inline_images.unwrap_or_else(|| wire(pool.provider).needs_inline_images(&model.provider_model))
}

/// Where a provider that signs with [published keys](crate::Signer::PublishedKeys) has them.
pub fn public_keys_url(pool: &Pool) -> Option<Url> {
    wire(pool.provider).public_keys_url(pool)
}

/// Checks the signature on the raw bytes before it reads anything from them.
pub fn verify_callback(kind: ProviderKind, delivery: &IncomingCallback) -> Result<Callback, Forged> {
    wire(kind).read_callback(delivery)
}
