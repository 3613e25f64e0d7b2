//! `howdah demo`.

use anyhow::{Result, bail};

use crate::arguments::Demo;

pub(crate) async fn run(demo: Demo) -> Result<()> {
    bail!("the demo needs the job layer, which this build lacks (stay: {})", demo.stay)
}
