//! Prometheus's text format, version 0.0.4. Callers keep the samples of one family together.

use std::fmt::{Display, Write};

use axum::http::header;
use axum::response::{IntoResponse, Response};
use howdah_wire::proto::howdah::Timing;

#[derive(Default)]
pub(super) struct Exposition(String);

/// A family that takes its samples.
pub(super) struct Family<'a> {
    text: &'a mut String,
    name: &'a str,
}

impl Exposition {
    /// Begins a gauge, or a counter if the name ends in `_total`.
    pub(super) fn family<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.begin(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help)
    }

    /// A family of one sample.
    pub(super) fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help).sample(&[], value);
    }

    /// Two families by operation: `<stem>_duration_seconds`, a histogram, and `<stem>_failures_total`.
    pub(super) fn timings(&mut self, stem: &str, what: &str, timings: &[Timing]) {
        let name = format!("{stem}_duration_seconds");
        let mut family = self.begin(&name, "histogram", &format!("How long {what} took"));
        for timing in timings {
            let operation = ("operation", timing.operation.as_str());
            for (end, count) in timing.cumulative() {
                let end = end.map_or("+Inf".to_owned(), |end| (end.as_micros() as f64 / 1e6).to_string());
                family.line("_bucket", &[operation, ("le", &end)], count);
            }
            family.line("_sum", &[operation], timing.total_ns as f64 / 1e9);
            family.line("_count", &[operation], timing.count());
        }
        let name = format!("{stem}_failures_total");
        let mut family = self.family(&name, &format!("How many {what} ended in an error"));
        timings.iter().for_each(|timing| family.sample(&[("operation", &timing.operation)], timing.failures));
    }

    fn begin<'a>(&'a mut self, name: &'a str, kind: &str, help: &str) -> Family<'a> {
        let _ = writeln!(self.0, "# HELP {name} {help}.\n# TYPE {name} {kind}");
        Family { text: &mut self.0, name }
    }
}

impl Family<'_> {
    pub(super) fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.line("", labels, value);
    }

    fn line(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<_> = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.text, "{}{suffix}{labels} {value}", self.name);
    }
}

impl IntoResponse for Exposition {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], self.0).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_text() {
        let mut exposition = Exposition::default();
        exposition.family("reads_total", "Reads").sample(&[("volume", "/a\"} 1\nb\\"), ("rack", "ö")], 2);
        let sample = r#"reads_total{volume="/a\"} 1\nb\\",rack="ö"} 2"#;
        assert_eq!(exposition.0, format!("# HELP reads_total Reads.\n# TYPE reads_total counter\n{sample}\n"));
    }
}
