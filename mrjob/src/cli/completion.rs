//! `mrjob completion`: a script for the user's shell, whose words come from the tables and the help.

use std::ffi::OsString;

use anyhow::{Result, bail};

use super::{HELP_OF_OPTIONS, control::Control};
use crate::programs::COMMANDS;

pub(super) const NAME: &str = "completion";

const BASH: &str = r#"_mrjob() {
    if ((COMP_CWORD == 1)); then
        mapfile -t COMPREPLY < <(compgen -W 'COMMANDS' -- "$2")
    elif [[ $2 == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W 'OPTIONS' -- "$2")
    fi
}
complete -o default -F _mrjob mrjob
"#;
const FISH: &str = r#"complete --command mrjob --condition __fish_use_subcommand --no-files --arguments 'COMMANDS'
complete --command mrjob --condition 'string match --quiet -- "-*" (commandline --current-token)' --arguments 'OPTIONS'
"#;
const ZSH: &str = r"_mrjob() {
    if ((CURRENT == 2)); then
        compadd -- COMMANDS
    elif [[ $PREFIX == -* ]]; then
        compadd -- OPTIONS
    else
        _files
    fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _mrjob mrjob
";

pub(super) fn script(arguments: &[OsString]) -> Result<String> {
    let template = match arguments {
        [shell] if shell == "bash" => BASH,
        [shell] if shell == "fish" => FISH,
        [shell] if shell == "zsh" => ZSH,
        _ => bail!("{NAME} takes bash, fish or zsh"),
    };
    let commands = COMMANDS.iter().map(|job| job.name).chain(Control::NAMES).chain([NAME]);
    let listed = HELP_OF_OPTIONS.lines().filter_map(|line| line.split([' ', ',']).rfind(|word| word.starts_with('-')));
    let options = listed.chain(["--json", "--wait"]);
    Ok(template
        .replace("COMMANDS", &Vec::from_iter(commands).join(" "))
        .replace("OPTIONS", &Vec::from_iter(options).join(" ")))
}
