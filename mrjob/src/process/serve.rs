//! The executable's end: takes orders from the worker until it hangs up.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Write},
    os::{
        fd::AsFd,
        unix::{ffi::OsStrExt, net::UnixStream},
    },
    path::Path,
    process::{Command, ExitCode},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use howdah_client::Client;
use howdah_wire::proto::worker::{RunningAttempt, TaskOpening, TaskOrder, TaskReport};

use super::{TASK_ARGUMENT, VERSION, ended, receive, send};
use crate::{
    Programs,
    engine::{self, Control, MemoryBudget, Permanent, Scratch},
    job_client, job_settings,
    output::OutputDirectory,
    task::{Attempt, Finished, Host, LoadedJob, Work},
    workplace::TaskProcess,
};

const REPORT_PAUSE: Duration = Duration::from_millis(100);

/// Runs tasks if a worker has started this program to do so, and then returns its exit code.
pub(crate) fn serve_if_task(programs: &Programs) -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|argument| argument == TASK_ARGUMENT)?;
    Some(serve(programs).map_or_else(
        |error| {
            eprintln!("howdah: cannot run tasks: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn serve(programs: &Programs) -> Result<()> {
    // Neither the job's code nor its children are to read the worker's orders.
    let worker = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let opening: TaskOpening = receive(&worker)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let _entered = runtime.enter();
    let mut server = Server { programs, opening, job: None };
    // The worker hangs up when the job is over.
    while let Ok(order) = receive::<TaskOrder>(&worker) {
        let (id, control) = (order.id, Control::default());
        let report = || {
            let (progress, activity, status) = (control.progress(), control.ticks(), control.status());
            TaskReport {
                running: RunningAttempt { id, progress, activity, status, ..Default::default() },
                ..Default::default()
            }
        };
        let result = thread::scope(|scope| {
            let (_running, stopped) = mpsc::channel::<()>();
            let (worker, report) = (&worker, &report);
            scope.spawn(move || {
                while stopped.recv_timeout(REPORT_PAUSE) == Err(RecvTimeoutError::Timeout)
                    && send(worker, &report()).is_ok()
                {}
            });
            server.run(worker, order, &control)
        });
        io::stdout().flush()?;
        let ended = Some(ended(id, result.as_ref().map(|finished| &finished.counters)));
        let map_output = result.ok().and_then(|finished| finished.map_output);
        send(&worker, &TaskReport { ended, has_map_output: map_output.is_some(), ..report() })?;
        map_output.map_or(Ok(()), |output| output.write(&worker))?;
    }
    Ok(())
}

struct Server<'a> {
    programs: &'a Programs,
    opening: TaskOpening,
    job: Option<LoadedJob>,
}

impl Server<'_> {
    fn run(&mut self, worker: &UnixStream, order: TaskOrder, control: &Control) -> Result<Finished> {
        let TaskOrder { id, split, directory, cores } = order;
        let host = Here(Path::new(OsStr::from_bytes(&directory)));
        std::env::set_current_dir(host.0)?;
        let budget = MemoryBudget::within_share(self.opening.memory_bytes.try_into()?, cores as usize, split.is_none());
        let scratch = Scratch::new(host.0.to_owned(), budget);
        let work = match split {
            Some(split) => Work::Map(split),
            None => Work::Reduce(engine::read_runs(worker, &scratch)??),
        };
        let job = match &mut self.job {
            Some(job) => job,
            none => none.insert(load(self.programs, &self.opening)?),
        };
        let directory = OutputDirectory::of(&self.opening.job.definition)?.attempt(id)?;
        let (near, cores) = (Some(&self.opening.datanode), cores as usize);
        job.run(Attempt { id, work, directory, near, cores, scratch: &scratch, control, host: &host })?.close()
    }
}

fn load(programs: &Programs, opening: &TaskOpening) -> Result<LoadedJob> {
    let TaskOpening { version, job, directions, files, .. } = opening;
    let mismatch = "the job's executable was built with another release of Howdah than the cluster's; rebuild it";
    ensure!(*version == VERSION, Permanent(anyhow::Error::msg(mismatch)));
    // This one proves the ticket in the environment.
    let cluster = Client::new(&directions.iter().map(|setting| (&setting.key, &setting.value)).collect())?;
    let client = job_client(&cluster, &job_settings(&job.definition), &job.user)?;
    LoadedJob::new(programs, &job.definition, Some(client), OsStr::from_bytes(files).as_ref())
}

/// This process already has the task's user, environment, log and keeper.
struct Here<'a>(&'a Path);

impl Host for Here<'_> {
    fn spawn(&self, command: &Command) -> io::Result<TaskProcess> {
        TaskProcess::spawn_in(command, self.0)
    }

    fn directory(&self) -> &Path {
        self.0
    }

    fn log(&self, bytes: &[u8]) {
        let _ = io::stderr().write_all(bytes);
    }
}
