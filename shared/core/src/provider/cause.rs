//! A provider's own words, scrubbed of anything private.

use serde::{Deserialize, Serialize};

/// A provider's own words on a failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cause(String);

impl Cause {
    const LONGEST: usize = 200;
    const QUOTATION: usize = 12;

    /// Keeps `text`, without links, hosts, long ids or control characters.
    pub fn new(text: &str) -> Self {
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        Self(words.map(scrub_word).collect::<Vec<_>>().join(" "))
    }

    /// Providers quote prompts, keys and job ids in their errors. A whole quotation is cut out; after a partial or
    /// escaped one, nothing is kept.
    pub fn without(self, private: &[&str]) -> Self {
        let quoted = private.iter().map(|text| Self::new(text).0).filter(|text| text.len() > 3);
        let text = quoted.fold(self.0, |text, private| text.replace(&private, "[removed]"));
        let kept: Vec<char> = text.chars().take(Self::LONGEST).collect();
        let is_quoted = |run: &[char]| private.iter().any(|private| private.contains(&String::from_iter(run)));
        if kept.windows(Self::QUOTATION).any(is_quoted) { Self::default() } else { Self(String::from_iter(kept)) }
    }

    /// Puts words of our own, which need no scrubbing, before it.
    pub fn after(self, ours: &str) -> Self {
        if self.0.is_empty() { Self(ours.to_owned()) } else { Self(format!("{ours}: {}", self.0)) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Links, hosts and ids are ASCII. Chinese and Japanese put no spaces around them, so each run is judged by itself.
fn scrub_word(word: &str) -> String {
    let characters: Vec<char> = word.chars().collect();
    let runs = characters.chunk_by(|a, b| a.is_ascii() == b.is_ascii()).map(String::from_iter);
    runs.map(|run| if run.is_ascii() && is_private(&run) { "[removed]".to_owned() } else { run }).collect()
}

fn is_private(run: &str) -> bool {
    let names_host = run.split('.').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()));
    run.contains("://") || names_host || (run.len() > 24 && run.contains(char::is_numeric))
}
