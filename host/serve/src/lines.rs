//! The input, a line at a time.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct Lines<R> {
    input: BufReader<R>,
    max_bytes: usize,
    /// The number of the latest line, counting from 1.
    pub number: u64,
    is_within_long_line: bool,
}

#[derive(Debug, PartialEq)]
pub enum Line {
    Whole(Vec<u8>),
    /// A line over the limit. It is reported as soon as that is known, and its rest is skipped.
    TooLong,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(input: R, max_bytes: usize) -> Self {
        Lines {
            input: BufReader::with_capacity(64 << 10, input),
            max_bytes,
            number: 0,
            is_within_long_line: false,
        }
    }

    /// Returns the next line that is not blank.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut line = Vec::new();
            let mut bounded = (&mut self.input).take(self.max_bytes as u64 + 1);
            if bounded.read_until(b'\n', &mut line).await? == 0 {
                return Ok(None);
            }
            let goes_on = line.len() > self.max_bytes && !line.ends_with(b"\n");
            if std::mem::replace(&mut self.is_within_long_line, goes_on) {
                continue;
            }
            self.number += 1;
            if goes_on {
                return Ok(Some(Line::TooLong));
            }
            if line.starts_with(BOM) {
                line.drain(..BOM.len());
            }
            line.truncate(line.trim_ascii_end().len());
            if !line.is_empty() {
                return Ok(Some(Line::Whole(line)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::executor::block_on;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_long_line_costs_no_other(texts in prop::collection::vec("[a-z]{0,30}", 0..8)) {
            let input = texts.join("\n");
            let mut lines = Lines::new(input.as_bytes(), 8);
            for (number, text) in (1..).zip(texts).filter(|(_, text)| !text.is_empty()) {
                let expected = match text.len() {
                    ..=8 => Line::Whole(text.into()),
                    _ => Line::TooLong,
                };
                prop_assert_eq!(block_on(lines.next())?, Some(expected));
                prop_assert_eq!(lines.number, number);
            }
            prop_assert_eq!(block_on(lines.next())?, None);
        }
    }
}
