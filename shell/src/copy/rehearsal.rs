//! `--dry-run` for copies: says what would be written, replaced and removed, and changes nothing.

use std::path::Path;

use super::Options;
use crate::destination::Destination;
use crate::failure::{NOT_A_DIRECTORY, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;

pub(super) async fn of_trees(
    shell: &Shell<'_>,
    sources: Vec<Item>,
    destination: &Destination,
    options: Options,
) -> Result<()> {
    for root in sources {
        let Some(root_target) = shell.console.tolerate(destination.target(&root))? else { continue };
        let root_path = root.location.path().to_owned();
        let foresee = async |source: &Item| {
            let beneath = Path::new(source.location.path()).strip_prefix(&root_path).expect("a walk goes downwards");
            let target = beneath.iter().try_fold(root_target.clone(), |target, name| target.child(name))?;
            let target = target.looked_up().await?;
            options.check_move(source, &target)?;
            match target.status {
                _ if !source.is(Kind::Directory) => of_file(&source.shown, &target, options).map(Some),
                None => Ok(Some(format!("Would make the directory {}", target.shown))),
                Some(_) if target.is(Kind::Directory) => Ok(None),
                Some(_) => Err(target.failure(NOT_A_DIRECTORY)),
            }
        };
        shell.walk(vec![root], true, foresee, |_, line| line.map_or(Ok(()), |line| shell.console.print(line))).await?;
    }
    Ok(())
}

pub(super) fn of_file(source: &str, target: &Item, options: Options) -> Result<String> {
    options.check_vacant(target)?;
    let verb = if options.remove_sources { "move" } else { "copy" };
    let loss = target.status.as_ref().map(|old| format!(", replacing {} bytes", old.length_bytes));
    Ok(format!("Would {verb} {source} to {}{}", target.shown, loss.unwrap_or_default()))
}
