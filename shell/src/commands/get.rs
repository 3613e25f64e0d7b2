//! `-get` and `-copyToLocal`: from a cluster to this machine.

use super::cat::IGNORE_CRC;
use super::put::{AT_ONCE, OVERWRITE, PRESERVE, QUEUE, common_options};
use super::{Command, DRY_RUN, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::copy::{self, Options};
use crate::destination;
use crate::failure::Result;
use crate::shell::{Shell, local_item};

const CRC: Flag = Flag::new("-crc", "Write Hadoop's checksums beside each file, as .NAME.crc");

pub(super) const GET: Command = Command {
    name: "get",
    usage: "[-f] [-p] [-crc] [-ignoreCrc] [-t <thread count>] [-q <thread pool queue size>] <src> ... <localdst>",
    summary: "Copy files and directories to this machine",
    details: "Without <localdst>, the copy goes to the working directory.\nA file gets its name only when it is complete.",
    syntax: Syntax::new(&[OVERWRITE, PRESERVE, CRC, IGNORE_CRC, AT_ONCE, QUEUE, DRY_RUN], 1..=MANY),
    uses_all_cores: true,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

pub(super) const COPY_TO_LOCAL: Command = Command { name: "copyToLocal", summary: "The same as -get", ..GET };

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (write_checksums, ignore_checksums) = (arguments.has(CRC.name), arguments.has(IGNORE_CRC.name));
    let options = Options { write_checksums, ignore_checksums, ..common_options(arguments)? };
    let (operands, destination) = destination::split(&arguments.operands);
    let destination = local_item(destination).await?;
    let sources = shell.expand_all(operands).await?;
    copy::copy(shell, sources, destination, options).await
}
