//! The events of a running call, on their way to the observer.
//!
//! A target knows only the secrets of its call, so it may split its output in the middle of any
//! other.

use std::sync::Arc;

use wexec_client::manifest::{ELLIPSIS, GAP, MASK};
use wexec_client::{Event as CallEvent, Level, Secrets, Stream};

use super::event::{Event, Observer, TaskInfo};
use super::reporter::Reporter;

/// The length from which a message may have been cut. A target cuts at the last character of 32 KiB.
const FULL_PIECE: usize = (32 << 10) - 3;
/// The most that is held back. Output that is one secret after another cannot be split safely.
const MAX_HELD: usize = 256 << 10;

impl Reporter {
    /// Returns the function that takes the events of one call or login.
    pub fn event_sink(
        &self,
        task: &Arc<TaskInfo>,
        host: Arc<str>,
        no_log: bool,
        shows_output: bool,
    ) -> impl FnMut(CallEvent) + Send + use<> {
        let mut sink = ProgressSink {
            observer: self.observer.clone(),
            secrets: self.secrets(),
            task: task.clone(),
            host,
            no_log,
            shows_output,
            stdout: Held::default(),
            stderr: Held::default(),
            log: Held::default(),
        };
        move |event| sink.receive(event)
    }
}

struct ProgressSink {
    observer: Arc<dyn Observer>,
    secrets: Arc<Secrets>,
    task: Arc<TaskInfo>,
    host: Arc<str>,
    no_log: bool,
    shows_output: bool,
    stdout: Held,
    stderr: Held,
    log: Held,
}

impl ProgressSink {
    fn receive(&mut self, mut event: CallEvent) {
        let secrets = &*self.secrets;
        match &mut event {
            CallEvent::Log { .. } | CallEvent::Started { .. } | CallEvent::Output { .. }
                if self.no_log =>
            {
                return;
            }
            CallEvent::Output { .. } if !self.shows_output => return,
            _ if secrets.is_empty() => {}
            CallEvent::Started { program } => {
                program.extend((program.len() >= FULL_PIECE).then_some(ELLIPSIS));
                *program = secrets.mask(program).into_owned();
            }
            CallEvent::Log { message, .. } => {
                let goes_on = message.len() >= FULL_PIECE;
                *message = self.log.pass(message, goes_on, secrets);
            }
            CallEvent::Output { stream, text } => {
                let held = match stream {
                    Stream::Stdout => &mut self.stdout,
                    Stream::Stderr => &mut self.stderr,
                };
                *text = held.pass(text, true, secrets);
                if text.is_empty() {
                    return;
                }
            }
            _ => {}
        }
        self.emit(event);
    }

    fn emit(&self, event: CallEvent) {
        self.observer.observe(Event::Progress {
            task: self.task.clone(),
            host: self.host.clone(),
            event,
        });
    }
}

/// Once the call has ended, what was held back is known not to be the start of a secret.
impl Drop for ProgressSink {
    fn drop(&mut self) {
        let rest = |held: &Held| {
            (!held.text.is_empty()).then(|| self.secrets.mask(&held.text).into_owned())
        };
        let output = |stream, held| rest(held).map(|text| CallEvent::Output { stream, text });
        let level = Level::Info;
        let last = [
            output(Stream::Stdout, &self.stdout),
            output(Stream::Stderr, &self.stderr),
            rest(&self.log).map(|message| CallEvent::Log { level, message }),
        ];
        last.into_iter()
            .flatten()
            .for_each(|event| self.emit(event));
    }
}

/// The end of a stream so far, if it may be the start of a secret.
#[derive(Default)]
struct Held {
    text: String,
    /// Whether the start of the current line is missing, so that no secret in it would be found.
    is_after_gap: bool,
}

impl Held {
    /// Returns what may be shown, now that `piece` has come.
    fn pass(&mut self, mut piece: &str, goes_on: bool, secrets: &Secrets) -> String {
        if let Some(length) = piece.strip_prefix(GAP).and_then(|note| note.find('\n')) {
            let note;
            (note, piece) = piece.split_at(GAP.len() + length + 1);
            self.text += note;
            self.is_after_gap = true;
        }
        if self.is_after_gap {
            let rest = piece.split_once(['\n', '\r']).map(|(_, rest)| rest);
            (piece, self.is_after_gap) = (rest.unwrap_or_default(), rest.is_none());
        }
        self.text += piece;
        let end = if goes_on {
            secrets.safe_end(self.text.as_bytes())
        } else {
            self.text.len()
        };
        let mut shown = secrets.mask(&self.text[..end]).into_owned();
        self.text.drain(..end);
        if self.text.len() > MAX_HELD {
            (self.text, self.is_after_gap) = (String::new(), true);
            shown += MASK;
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(secret: &str, pieces: &[&str]) -> String {
        let (mut secrets, mut held) = (Secrets::default(), Held::default());
        secrets.add(secret);
        let passed = pieces.iter().map(|piece| held.pass(piece, true, &secrets));
        String::from_iter(passed) + &held.pass("", false, &secrets)
    }

    #[test]
    fn a_secret_is_masked_wherever_the_stream_is_split() {
        let text = "a ab\ncé\nd b ab\n";
        for (at, _) in text.char_indices() {
            let (first, second) = text.split_at(at);
            assert_eq!(shown("ab\ncé\nd", &[first, second]), "a ******** b ab\n");
        }
    }

    #[test]
    fn neither_end_of_a_secret_shows_beside_a_gap() {
        let pieces = ["a hun", "\n[wexec: 9 bytes not shown live]\nt", "er2\nb\n"];
        assert_eq!(
            shown("hunter2", &pieces),
            "a ********\n[wexec: 9 bytes not shown live]\nb\n"
        );
    }
}
