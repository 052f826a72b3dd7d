//! A simulated deployment's log, dated in virtual time.

use std::sync::{Arc, Mutex, OnceLock};

use crate::Chaos;
use crate::chaos::lock;

#[derive(Clone, Default)]
pub(crate) struct Log {
    text: Arc<Mutex<String>>,
    clock: Arc<OnceLock<Arc<Chaos>>>,
}

impl Log {
    pub fn go_by(&self, clock: Arc<Chaos>) {
        _ = self.clock.set(clock);
    }

    pub fn text(&self) -> String {
        lock(&self.text).clone()
    }
}

impl std::io::Write for Log {
    /// It is given one line at a time, whose first field is the machine's time.
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        let (_, other_fields) = line.split_once(',').expect("a line of the log");
        let now = self.clock.get().expect("the world is made before anything is logged").now();
        lock(&self.text).push_str(&format!(r#"{{"timestamp":"{now}",{other_fields}"#));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
