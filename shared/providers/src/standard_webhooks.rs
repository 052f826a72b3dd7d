//! Standard Webhooks signatures, with the clock passed in.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reelq_core::Instant;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use crate::callback::{Forged, IncomingCallback};

/// The three headers that sign `body`. `None` if no secret is base64.
pub fn sign(secrets: &[SecretString], id: &str, now: Instant, body: &[u8]) -> Option<[(&'static str, String); 3]> {
    let timestamp = now.seconds().to_string();
    let macs = secrets.iter().filter_map(|secret| mac(secret, id, &timestamp, body));
    let signatures: Vec<_> =
        macs.map(|mac| format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))).collect();
    let signature = Some(signatures.join(" ")).filter(|joined| !joined.is_empty())?;
    Some([("webhook-id", id.to_owned()), ("webhook-timestamp", timestamp), ("webhook-signature", signature)])
}

/// Returns the event's id if any of its signatures matches any of the secrets.
pub fn verify(delivery: &IncomingCallback) -> Result<String, Forged> {
    let id = delivery.header("webhook-id")?;
    let timestamp = delivery.header("webhook-timestamp")?;
    delivery.require_recent(timestamp)?;
    let offered = delivery.header("webhook-signature")?.split(' ').take(8);
    let signatures: Vec<_> =
        offered.filter_map(|text| BASE64_STANDARD.decode(text.strip_prefix("v1,")?).ok()).collect();
    let mut macs = delivery.secrets.iter().filter_map(|secret| mac(secret, id, timestamp, delivery.body));
    let matches = macs.any(|mac| signatures.iter().any(|signature| mac.clone().verify_slice(signature).is_ok()));
    if matches { Ok(id.to_owned()) } else { Err(Forged) }
}

fn mac(secret: &SecretString, id: &str, timestamp: &str, body: &[u8]) -> Option<Hmac<Sha256>> {
    let encoded = secret.expose_secret();
    let key =
        BASE64_STANDARD.decode(encoded.strip_prefix("whsec_").unwrap_or(encoded)).ok().filter(|key| !key.is_empty())?;
    Some(Hmac::new_from_slice(&key).ok()?.chain_update(format!("{id}.{timestamp}.")).chain_update(body))
}
