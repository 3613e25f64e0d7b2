//! The progress bar of a copy. It is drawn on standard error, only if that is a terminal, and leaves nothing behind.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::item::Item;
use crate::location::{Kind, Location};

/// A copy that ends sooner shows no bar, and is not measured.
const DELAY: Duration = Duration::from_millis(300);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const WITHOUT_TOTAL: &str = "{spinner} {bytes}  {binary_bytes_per_sec}";
const WITH_TOTAL: &str = "{percent:>3}% {wide_bar} {bytes} of {total_bytes}  {binary_bytes_per_sec}  {eta} left";

#[derive(Clone)]
pub(super) struct Progress(Option<ProgressBar>);

impl Progress {
    pub(super) fn of_files(sources: &[Item]) -> Self {
        let has_total = !sources.iter().any(|source| source.is(Kind::Special));
        Self::start(|| has_total.then(|| sources.iter().map(|source| source.location.clone()).collect()))
    }

    pub(super) fn of_unknown_length(is_standard_input: bool) -> Self {
        // A bar would be drawn over what the user types.
        if is_standard_input && io::stdin().is_terminal() { Self(None) } else { Self::start(|| None) }
    }

    fn start(measurable: impl FnOnce() -> Option<Vec<Location>>) -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()).with_style(style(WITHOUT_TOTAL));
        tokio::spawn(show(bar.clone(), measurable()));
        Self(Some(bar))
    }

    pub(super) fn add_bytes(&self, count: usize) {
        self.0.iter().for_each(|bar| bar.inc(count as u64));
    }

    /// Takes the bar off the screen while `print` runs.
    pub(super) fn make_way(&self, print: impl FnOnce()) {
        match &self.0 {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub(super) fn finish(&self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}

async fn show(bar: ProgressBar, measurable: Option<Vec<Location>>) {
    tokio::time::sleep(DELAY).await;
    bar.set_draw_target(ProgressDrawTarget::stderr());
    bar.enable_steady_tick(REDRAW_INTERVAL);
    let Some(locations) = measurable else { return };
    let mut total_bytes = 0;
    for location in locations {
        // The copy itself complains of what cannot be read.
        total_bytes += location.measure().await.unwrap_or_default().bytes;
    }
    bar.set_length(total_bytes);
    bar.set_style(style(WITH_TOTAL));
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}
