//! Reading a provider's JSON as it really comes: with a whole video inside, or with text that strict JSON refuses.

use serde::Deserialize;
use serde_json::Value;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Python writes these where JSON has no number.
const NOT_NUMBERS: [&[u8]; 3] = [b"-Infinity", b"Infinity", b"NaN"];

/// Takes a reply in as it arrives, and leaves out each string that is too long to keep.
pub(crate) struct Collector {
    kept: Vec<u8>,
    longest_string: usize,
    string: Option<OpenString>,
    pub has_left_out: bool,
}

struct OpenString {
    /// Where its text starts in `kept`.
    start: usize,
    is_escaping: bool,
    is_left_out: bool,
}

impl Collector {
    pub fn new(longest_string: usize) -> Self {
        Self { kept: Vec::new(), longest_string, string: None, has_left_out: false }
    }

    pub fn kept(&self) -> &[u8] {
        &self.kept
    }

    pub fn add(&mut self, chunk: &[u8]) {
        for byte in chunk {
            if self.string.is_some() { self.add_to_string(*byte) } else { self.add_outside(*byte) }
        }
    }

    /// Null if it is not JSON at all.
    pub fn json(&self) -> Value {
        let text = self.kept.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.kept);
        // It allows broken characters, raw line ends and control characters in strings, and two more escapes.
        let mut reader = serde_json_lenient::Deserializer::from_slice_with_options(text, true, true, true, true, true);
        Value::deserialize(&mut reader).ok().filter(|_| reader.end().is_ok()).unwrap_or_default()
    }

    fn add_outside(&mut self, byte: u8) {
        self.kept.push(byte);
        if byte == b'"' {
            self.string = Some(OpenString { start: self.kept.len(), is_escaping: false, is_left_out: false });
        } else if matches!(byte, b'N' | b'y')
            && let Some(word) = NOT_NUMBERS.into_iter().find(|word| self.kept.ends_with(word))
        {
            self.kept.truncate(self.kept.len() - word.len());
            self.kept.extend(b"null");
        }
    }

    fn add_to_string(&mut self, byte: u8) {
        let Some(string) = &mut self.string else { return };
        if byte == b'"' && !string.is_escaping {
            self.string = None;
            return self.kept.push(byte);
        }
        string.is_escaping = byte == b'\\' && !string.is_escaping;
        if string.is_left_out {
            return;
        }
        self.kept.push(byte);
        if self.kept.len() - string.start > self.longest_string {
            // None of it is kept: the start of an inline video would pass for the whole.
            self.kept.truncate(string.start);
            string.is_left_out = true;
            self.has_left_out = true;
        }
    }
}
