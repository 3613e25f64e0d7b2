//! `-count`: directories, files, bytes and quotas.

use super::du::{HEADER, WITHOUT_SNAPSHOTS};
use super::ls::REPLICATED;
use super::{Command, HUMAN, JSON, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{Failure, Result};
use crate::format;
use crate::item::Item;
use crate::location::{Extent, Kind, Location};
use crate::shell::Shell;

/// The kinds of storage that can have a quota, and one more that cannot.
const STORAGE_TYPES: [&str; 5] = ["SSD", "DISK", "ARCHIVE", "PROVIDED", "NVDIMM"];
const TRANSIENT_STORAGE_TYPE: &str = "RAM_DISK";

const QUOTAS: Flag = Flag::new("-q", "Also print the quotas of names and space, and what is left of them");
const ONLY_QUOTAS: Flag = Flag::new("-u", "Print only the quotas");
const BY_TYPE: Flag =
    Flag::with_value("-t", "[TYPES]", "With -q or -u, print quotas by storage type, which are never set");
const POLICY: Flag = Flag::new("-e", "Also print the erasure coding policy");
const SNAPSHOTS: Flag = Flag::new("-s", "Also print what snapshots hold, which is nothing");

pub(super) const COUNT: Command = Command {
    name: "count",
    usage: "[-q] [-h] [-v] [-t [<storage type>]] [-u] [-x] [-e] [-s] <path> ...",
    summary: "Count the directories, files and bytes beneath paths",
    details: "",
    syntax: Syntax::new(
        &[QUOTAS, HUMAN, HEADER, BY_TYPE, ONLY_QUOTAS, WITHOUT_SNAPSHOTS, POLICY, SNAPSHOTS, JSON],
        1..=MANY,
    ),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let has = |flag: Flag| arguments.has(flag.name);
    let shows_quotas = has(QUOTAS) || has(ONLY_QUOTAS);
    let types = arguments.text(BY_TYPE.name)?.filter(|_| shows_quotas).map(parse_types).transpose()?;
    let layout = Layout { arguments, types };
    if shows_quotas && has(WITHOUT_SNAPSHOTS) && !has(JSON) {
        shell.console.print("q or u option is given, the -x option is ignored.")?;
    }
    if has(HEADER) && !has(JSON) {
        let cells = layout.cells(&Extent::default(), false).into_iter();
        let names: String = cells.map(|Cell { name, width, .. }| format!("{name:>width$} ")).collect();
        shell.console.print(names + "PATHNAME")?;
    }
    let measure = async |item: &Item| match &item.location {
        // This needs no permissions beneath the path.
        Location::Cluster(client, path) if !layout.shows_contents() && !has(JSON) => {
            client.quota_usage(path).await.map(Extent::from).map_err(item.blame())
        }
        _ => item.measure().await,
    };
    let report = |item: &Item, extent: Extent| {
        if has(JSON) {
            let mut object = format::extent(&extent);
            object["path"] = item.shown.as_str().into();
            return shell.console.print(object);
        }
        let cells = layout.cells(&extent, item.is(Kind::Directory)).into_iter();
        let values: String = cells.map(|Cell { value, width, .. }| format!("{value:>width$} ")).collect();
        shell.console.print(values + &item.shown)
    };
    shell.walk(shell.expand_all(&arguments.operands).await?, false, measure, report).await
}

fn parse_types(list: &str) -> Result<Vec<&'static str>> {
    if list.is_empty() || list.eq_ignore_ascii_case("all") {
        return Ok(STORAGE_TYPES.to_vec());
    }
    let find = |name: &str| {
        let known =
            STORAGE_TYPES.into_iter().chain([TRANSIENT_STORAGE_TYPE]).find(|known| known.eq_ignore_ascii_case(name));
        known.ok_or_else(|| Failure::Usage(format!("{name} is not a storage type: use {}", STORAGE_TYPES.join(", "))))
    };
    list.split_terminator(',').map(find).collect()
}

struct Layout<'a> {
    arguments: &'a Arguments,
    types: Option<Vec<&'static str>>,
}

struct Cell {
    name: String,
    width: usize,
    value: String,
}

impl Layout<'_> {
    fn shows_contents(&self) -> bool {
        self.types.is_none() && !self.arguments.has(ONLY_QUOTAS.name)
    }

    fn cells(&self, extent: &Extent, is_directory: bool) -> Vec<Cell> {
        let has = |flag: Flag| self.arguments.has(flag.name);
        let size = |number: u64| format::size(number, has(HUMAN));
        let cell = |name: &str, width, value| Cell { name: name.to_owned(), width, value };
        let quota = |name: &str, widths: [usize; 2], limit: Option<u64>, used: u64| {
            let left = limit.map(|limit| format::size(i128::from(limit) - i128::from(used), has(HUMAN)));
            [
                cell(name, widths[0], limit.map_or("none".to_owned(), size)),
                cell(&format!("REM_{name}"), widths[1], left.unwrap_or("inf".to_owned())),
            ]
        };
        let mut cells = Vec::new();
        if let Some(types) = &self.types {
            cells.extend(types.iter().flat_map(|name| quota(&format!("{name}_QUOTA"), [14, 18], None, 0)));
        } else if has(QUOTAS) || has(ONLY_QUOTAS) {
            cells.extend(quota("QUOTA", [12, 15], extent.name_quota, extent.files + extent.directories));
            cells.extend(quota("SPACE_QUOTA", [15, 15], extent.space_quota_bytes, extent.consumed_bytes));
        }
        if self.shows_contents() {
            cells.push(cell("DIR_COUNT", 12, size(extent.directories)));
            cells.push(cell("FILE_COUNT", 12, size(extent.files)));
            cells.push(cell("CONTENT_SIZE", 18, size(extent.bytes)));
        }
        if has(POLICY) {
            cells.push(cell("ERASURECODING_POLICY", 20, if is_directory { "EC:" } else { REPLICATED }.to_owned()));
        }
        if has(SNAPSHOTS) {
            let columns = [("LENGTH", 18), ("FILE_COUNT", 24), ("DIR_COUNT", 24), ("SPACE_CONSUMED", 28)];
            cells.extend(columns.map(|(name, width)| cell(&format!("SNAPSHOT_{name}"), width, size(0))));
        }
        cells
    }
}
