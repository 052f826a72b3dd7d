//! Earlier names.

use crate::callback::IncomingCallback;
use crate::wire::LookUpKey;

#[deprecated = "renamed to `LookUpKey`"]
pub type Credential = LookUpKey;

#[deprecated = "renamed to `IncomingCallback`"]
pub type Delivery<'a> = IncomingCallback<'a>;
