//! A command's standard error: `reporter:` lines change counters and the status, and the rest is its log.
//!
//! Memory stays bounded whatever is written, because a line too long to be a report is logged as it comes.

use anyhow::Result;
use howdah_formats::decode_text;

/// Far more than a counter's names or a readable status need.
const REPORT_BYTES_MAX: usize = 16 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Report<'a> {
    Counter { group: &'a str, name: &'a str, amount: i64 },
    Status(&'a str),
    Log(&'a [u8]),
}

pub(super) struct Reports<'a> {
    prefix: &'a str,
    /// The start of a line that may yet be a report.
    held: Vec<u8>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undecided,
    /// The line's start has been logged, so its rest is too.
    Logging,
    /// A report has ended with CR, and an LF would still belong to it.
    AfterReturn,
}

impl<'a> Reports<'a> {
    pub(super) fn new(prefix: &'a str) -> Self {
        Self { prefix, held: Vec::new(), state: State::Undecided }
    }

    /// Takes the next bytes of the stream.
    pub(super) fn read(&mut self, bytes: &[u8], mut take: impl FnMut(Report<'_>) -> Result<()>) -> Result<()> {
        let mut log = Vec::new();
        for piece in bytes.split_inclusive(is_line_end) {
            if self.state == State::AfterReturn {
                self.state = State::Undecided;
                if piece == b"\n" {
                    continue;
                }
            }
            self.held.extend_from_slice(piece);
            let has_ended = piece.last().is_some_and(is_line_end);
            let may_be_report = self.state == State::Undecided
                && self.held.len() <= REPORT_BYTES_MAX
                && self.held.iter().copied().zip(self.prefix.bytes()).all(|(held, expected)| held == expected);
            if may_be_report && !has_ended {
                continue;
            }
            let line = may_be_report.then(|| decode_text(&self.held));
            match line.as_ref().and_then(|line| parse(line.strip_prefix(self.prefix)?)) {
                Some(report) => {
                    take(report)?;
                    self.state = if piece.ends_with(b"\r") { State::AfterReturn } else { State::Undecided };
                }
                None => {
                    log.extend_from_slice(&self.held);
                    self.state = if has_ended { State::Undecided } else { State::Logging };
                }
            }
            self.held.clear();
        }
        if log.is_empty() { Ok(()) } else { take(Report::Log(&log)) }
    }

    /// Ends a last line that has no line end.
    pub(super) fn finish(&mut self, take: impl FnMut(Report<'_>) -> Result<()>) -> Result<()> {
        if self.state == State::Logging || !self.held.is_empty() { self.read(b"\n", take) } else { Ok(()) }
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Reads what follows the prefix.
fn parse(line: &str) -> Option<Report<'_>> {
    let (kind, text) = line.split_once(':')?;
    // This is what Java's `trim` removes.
    let text = text.trim_matches(|character| character <= ' ');
    match kind {
        "status" => Some(Report::Status(text)),
        "counter" => {
            let mut fields = text.trim_end_matches(',').splitn(3, ',');
            Some(Report::Counter { group: fields.next()?, name: fields.next()?, amount: fields.next()?.parse().ok()? })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reports and the log.
    fn read(stream: &[u8], piece_bytes: usize) -> (Vec<String>, String) {
        let (mut reports, mut seen, mut log) = (Reports::new("reporter:"), Vec::new(), Vec::new());
        let mut take = |report: Report<'_>| {
            match report {
                Report::Counter { group, name, amount } => seen.push(format!("{group}/{name}={amount}")),
                Report::Status(status) => seen.push(status.to_owned()),
                Report::Log(bytes) => log.extend_from_slice(bytes),
            }
            Ok(())
        };
        for piece in stream.chunks(piece_bytes) {
            reports.read(piece, &mut take).unwrap();
            assert!(reports.held.len() <= REPORT_BYTES_MAX);
        }
        reports.finish(take).unwrap();
        (seen, String::from_utf8(log).unwrap())
    }

    #[test]
    fn reports_are_found_however_the_stream_is_cut_and_the_rest_is_logged() {
        let logged = "plain\r\n\nreporter:counter:a,b\nreporter:counter:a,b, 1\nreporter:x\nsee reporter:status:no\n";
        let stream =
            format!("reporter:counter: A b,c,+2 \r\n{logged}reporter:status: half: way\rreporter:counter:g,n,-1");
        for piece_bytes in 1..=stream.len() {
            let (reports, log) = read(stream.as_bytes(), piece_bytes);
            assert_eq!(reports, ["A b/c=2", "half: way", "g/n=-1"]);
            assert_eq!(log, logged);
        }
    }

    #[test]
    fn an_endless_line_is_logged_as_it_comes() {
        let line = format!("reporter:status:{}", "x".repeat(10 * REPORT_BYTES_MAX));
        assert_eq!(read(line.as_bytes(), 1_000), (Vec::new(), line + "\n"));
    }
}
