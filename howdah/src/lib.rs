//! The `howdah` program: arguments, and the wiring of roles into processes.

mod admin;
mod allocator;
mod arguments;
mod client_settings;
mod demo;
mod detach;
mod down;
mod fsck;
mod hadoop_client;
pub mod keys;
#[cfg(test)]
mod manual;
mod ports;
mod process;
mod report;
mod roles;
mod secret;
mod serve;
mod status;

use std::{ffi::OsString, process::ExitCode};

use arguments::Command;

/// Runs `howdah`. The arguments leave out the program's name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    if let Some(code) = howdah_worker::serve_if_keeper(&arguments) {
        return code;
    }
    let ran = match arguments::parse(arguments.clone()) {
        Command::Up(up) if up.detach && !up.detached => return detach::launch(arguments).unwrap_or_else(report),
        Command::Demo(demo) => process::run_server(demo::run(demo)),
        Command::Up(up) => process::run_server(serve::up(up)),
        Command::Namenode(namenode) => process::run_server(serve::namenode(namenode)),
        Command::Datanode(datanode) => process::run_server(serve::datanode(datanode)),
        Command::Completion { shell } => process::say(&arguments::completion(shell)),
        Command::Secret { file } => secret::run(&file),
        Command::HadoopClient(client) => hadoop_client::run(client),
        Command::Down(down) => down::run(down),
        Command::Ready(ready) => process::run_client(status::ready(ready)),
        Command::Status(inquiry) => process::run_client(status::status(inquiry)),
        Command::Fsck(check) => process::run_client(fsck::run(check)),
        Command::Admin(admin) => process::run_client(admin::run(admin)),
    };
    ran.map_or_else(report, |()| ExitCode::SUCCESS)
}

fn report(error: anyhow::Error) -> ExitCode {
    eprintln!("howdah: {error:#}");
    ExitCode::FAILURE
}
