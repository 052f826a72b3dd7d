//! A list's query string, and its pages.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reelq_store::Page;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::extract::{Nothing, parameters};

const LARGEST_PAGE: usize = 100;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(minimum = 1, maximum = 100, default = 20, required = false)]
    #[serde(default = "default_limit")]
    pub limit: usize,
    /// The `next` of the page before.
    after: Option<String>,
}

fn default_limit() -> usize {
    20
}

/// Paging, and the list's other parameters. `F` must deny unknown fields: a misspelt filter would show too much.
pub struct Filtered<F>(pub Paging, pub F);

impl Paging {
    pub fn after(&self) -> Option<&str> {
        self.after.as_deref()
    }

    pub fn bad_cursor() -> Problem {
        Problem::invalid("`after` must be the `next` of an earlier page.")
    }

    /// A page of a list that is all in memory, in the order of its names.
    pub fn of<T>(&self, rows: impl IntoIterator<Item = T>, name: impl Fn(&T) -> &str) -> Page<T> {
        let mut rest = rows.into_iter().filter(|row| Some(name(row)) > self.after());
        let rows: Vec<T> = rest.by_ref().take(self.limit).collect();
        Page { next: rest.next().and(rows.last()).map(|last| name(last).to_owned()), rows }
    }
}

impl<S: Sync, F: DeserializeOwned> FromRequestParts<S> for Filtered<F> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let is_paging = |name: &str| matches!(name, "limit" | "after");
        let paging: Paging = parameters(parts, is_paging)?;
        require_page_size(paging.limit)?;
        if paging.after().is_some_and(|after| !(1..=400).contains(&after.len())) {
            return Err(Paging::bad_cursor());
        }
        Ok(Self(paging, parameters(parts, |name| !is_paging(name))?))
    }
}

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        Ok(Filtered::<Nothing>::from_request_parts(parts, state).await?.0)
    }
}

/// Paging through work that carries its sums so far in a [`Cursor`].
#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Resumable {
    #[param(minimum = 1, maximum = 100, default = 20, required = false)]
    #[serde(default = "default_limit")]
    pub limit: usize,
    pub after: Option<String>,
}

impl<S: Sync> FromRequestParts<S> for Resumable {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let page: Self = parameters(parts, |_| true)?;
        require_page_size(page.limit)?;
        Ok(page)
    }
}

/// A `next` that holds more than a key. Its first character is in no name, so it cannot be taken for one.
pub struct Cursor;

impl Cursor {
    pub fn write(position: &impl Serialize) -> String {
        format!("~{}", BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(position).expect("a position is plain data")))
    }

    pub fn read<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
        let json = text.strip_prefix('~').and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok());
        json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(Paging::bad_cursor)
    }
}

fn require_page_size(limit: usize) -> Result<(), Problem> {
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(Problem::invalid(format!("`limit` must be from 1 to {LARGEST_PAGE}.")));
    }
    Ok(())
}
