//! What a reply that is no job and no status has to say, for an operator.

use reelq_core::Cause;

use crate::transport::Reply;

/// Where providers and their proxies put an error's code, and its words.
const CODES: [&str; 6] = ["/data/status", "/code", "/error/code", "/error_type", "/status", "/detail/0/type"];
const WORDS: [&str; 6] = ["/error/message", "/message", "/detail", "/detail/0/msg", "/error", ""];

impl Reply {
    /// Its status, code and words, with nothing that is `private`.
    pub(crate) fn complaint(&self, private: &[&str]) -> Cause {
        let first = |places: &[&str]| {
            places.iter().find_map(|place| self.body.pointer(place)?.as_str().filter(|text| !text.is_empty()))
        };
        let scrubbed = |text: &str| Cause::new(text).without(private);
        let code = scrubbed(first(&CODES).unwrap_or(""));
        let words = scrubbed(&first(&WORDS).map_or_else(|| without_markup(&self.page), str::to_owned));
        words.after(format!("HTTP {} {}", self.status, code.as_str()).trim_end())
    }
}

fn without_markup(page: &str) -> String {
    let texts = page.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
    texts.collect::<Vec<_>>().join(" ")
}
