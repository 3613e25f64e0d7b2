//! The command line.

use std::{
    ffi::OsString,
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, CommandFactory, Parser};
use howdah_datanode::Advertised;
use howdah_gate::{Gate, Openness};
use howdah_wire::settings::{GenericOptions, SECRET_FILE, Settings};

use crate::{admin::Admin, client_settings, fsck::Fsck, hadoop_client::HadoopClient, report::Inquiry};

/// In one process, where more would show nothing new.
pub(crate) const NAMENODES_MAX: u16 = 7;

/// HDFS and MapReduce in one small program.
///
/// Try `howdah demo`. Then `howdah up` starts a cluster that keeps its files, `dfs` is its shell, and `mrjob` runs jobs
/// on it. Servers log to standard error; HOWDAH_LOG=debug makes them say more.
#[derive(Parser)]
#[command(name = "howdah", version, max_term_width = 120)]
pub(crate) enum Command {
    /// Start a throwaway cluster, store some text in it, and count its words
    Demo(Demo),
    /// Run a whole cluster in one process: NameNode, DataNodes, jobs and web view
    Up(Up),
    /// Stop the cluster that runs on a directory
    Down(Down),
    /// Wait until a write would succeed, or say what is missing
    Ready(Ready),
    /// Show the cluster's health and its nodes
    Status(Inquiry),
    /// Name the files with blocks that are missing, damaged or short of replicas, and fail if there are any
    Fsck(Fsck),
    /// Retire DataNodes, change NameNodes, set quotas, close open files, back up and restore
    Admin(Admin),
    /// Fetch Hadoop's own commands, and the jars that Java jobs need; takes a JDK and Maven
    HadoopClient(HadoopClient),
    /// Run a NameNode, with the job scheduler and the web view
    Namenode(Namenode),
    /// Run a DataNode, with its worker
    Datanode(Datanode),
    /// Make the secret that nodes on different hosts share, unless it exists
    Secret {
        /// Where to keep it
        file: PathBuf,
    },
    /// Print a script that makes Tab complete commands and options
    Completion { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(crate) struct Demo {
    /// Keep the cluster running until Ctrl-C
    #[arg(long)]
    pub(crate) stay: bool,
}

#[derive(Args)]
pub(crate) struct Up {
    /// Where the cluster keeps everything; created or reopened [default: ~/.local/share/howdah]
    #[arg(long)]
    pub(crate) dir: Option<PathBuf>,
    /// How many DataNodes to run [default: as many as last time, or 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub(crate) datanodes: Option<u16>,
    /// How many NameNodes to run; three outlive the loss of one [default: as many as last time, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(NAMENODES_MAX)))]
    pub(crate) namenodes: Option<u16>,
    /// Return once the cluster is ready, and leave it running until `howdah down`
    #[arg(long)]
    pub(crate) detach: bool,
    /// Marks the process that --detach leaves running.
    #[arg(long, hide = true)]
    pub(crate) detached: bool,
    #[command(flatten)]
    pub(crate) server: Server,
}

#[derive(Args)]
pub(crate) struct Namenode {
    /// Where the NameNode keeps the namespace; created or reopened
    #[arg(long)]
    pub(crate) dir: PathBuf,
    /// The RPC address of every NameNode, this one's included; three outlive the loss of one
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', value_parser = host_and_port)]
    pub(crate) peers: Vec<String>,
    /// Also take calls on this port, from clients beyond the nodes' network; they are given the DataNodes'
    /// --advertise-outside addresses
    #[arg(long, value_name = "PORT")]
    pub(crate) outside_port: Option<u16>,
    #[command(flatten)]
    pub(crate) server: Server,
}

#[derive(Args)]
pub(crate) struct Datanode {
    /// Where the DataNode keeps its state, and its replicas unless volumes are named; created or reopened
    #[arg(long)]
    pub(crate) dir: PathBuf,
    /// A directory for replicas, once for each disk (also -D dfs.datanode.data.dir=A,B) [default: as last time]
    #[arg(long = "volume", value_name = "DIR", value_parser = volume)]
    pub(crate) volumes: Vec<String>,
    /// The rack or zone that this node is in, such as /row1/rack2
    #[arg(long, value_name = "PATH")]
    pub(crate) rack: Option<String>,
    /// The NameNode's RPC address, or that of each
    #[arg(long, required = true, value_name = "HOST:PORT,...", value_delimiter = ',', value_parser = host_and_port)]
    pub(crate) namenode: Vec<String>,
    /// Where clients that come through the NameNode's --outside-port reach this node
    #[arg(long, value_name = "HOST[:PORT,IPC_PORT]")]
    pub(crate) advertise_outside: Option<Advertised>,
    #[command(flatten)]
    pub(crate) server: Server,
}

#[derive(Args, Default)]
pub(crate) struct Server {
    /// The address for HDFS calls, or for a DataNode's blocks; the other ports use its host
    /// [default: 127.0.0.1:9000, and 127.0.0.1:9866 for a DataNode]
    #[arg(long, value_name = "HOST:PORT", value_parser = socket_address)]
    pub(crate) listen: Option<SocketAddr>,
    /// The name or address at which other hosts reach this one; a DataNode may add the ports that they dial
    /// [default: from --listen; for a DataNode on 0.0.0.0, where the NameNode sees it]
    #[arg(long, value_name = "HOST[:PORT,IPC_PORT]")]
    pub(crate) advertise: Option<Advertised>,
    /// Take any free ports instead of the usual ones
    #[arg(long)]
    pub(crate) free_ports: bool,
    /// Admit other users and hosts, whose names are then taken on trust: to `metrics`, to `files`, or to
    /// `files,jobs`, which lets them run code
    #[arg(long, value_name = "WHAT")]
    pub(crate) open_to_anyone: Option<Openness>,
    /// Run jobs' commands, executables and JVMs under this account, which then cannot read the DataNode's files; needs root
    #[arg(long, value_name = "NAME")]
    pub(crate) task_user: Option<String>,
    /// Hadoop's jars, for Java jobs, as `hadoop classpath` prints them
    /// [default: those in HADOOP_HOME, or else what `howdah hadoop-client` fetched last]
    #[arg(long, value_name = "PATHS")]
    pub(crate) hadoop_classpath: Option<String>,
    /// A name with dots under which browsers may reach this server, besides the host's own
    #[arg(long, value_name = "NAME")]
    pub(crate) host_name: Vec<String>,
    #[command(flatten)]
    pub(crate) overrides: Overrides,
}

#[derive(Args, Default)]
pub(crate) struct Overrides {
    /// Set one of Hadoop's settings
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = definition)]
    definitions: Vec<(String, String)>,
    /// Read settings from a Hadoop XML file (also -conf)
    #[arg(long = "conf", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The cluster's secret, which admits other hosts and users; `howdah secret` makes one [default: HOWDAH_SECRET_FILE]
    #[arg(long, value_name = "FILE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    secret_file: Option<String>,
}

#[derive(Args)]
pub(crate) struct Down {
    /// The cluster's directory [default: the one above HADOOP_CONF_DIR, or ~/.local/share/howdah]
    #[arg(long)]
    pub(crate) dir: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Ready {
    /// How many seconds to wait
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    pub(crate) timeout: u32,
    #[command(flatten)]
    pub(crate) cluster: WhichCluster,
}

#[derive(Args)]
pub(crate) struct WhichCluster {
    /// The cluster's address (also -fs) [default: from HADOOP_CONF_DIR, or hdfs://localhost:9000]
    #[arg(long, value_name = "URI")]
    fs: Option<String>,
    /// The cluster's directory, instead of its address
    #[arg(long, conflicts_with = "fs")]
    pub(crate) dir: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
}

/// Exits with help or a message if the arguments are no command.
pub(crate) fn parse(arguments: Vec<OsString>) -> Command {
    // Hadoop spells its long options with one dash.
    let spelled = arguments.into_iter().map(|argument| match argument.to_str() {
        Some(option @ ("-fs" | "-conf" | "-help")) => format!("-{option}").into(),
        _ => argument,
    });
    Command::parse_from(std::iter::once("howdah".into()).chain(spelled))
}

pub(crate) fn completion(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "howdah", &mut script);
    String::from_utf8(script).expect("it is made of the help's text")
}

/// Where `howdah up` keeps its cluster unless told otherwise.
pub(crate) fn default_directory() -> Result<PathBuf> {
    user_directory("XDG_DATA_HOME", ".local/share")
        .context("there is no home directory to keep the cluster in; pass --dir")
}

/// Howdah's own place in one of the user's base directories, which a variable names or else lies in their home.
pub(crate) fn user_directory(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|base| base.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(in_home)))?.join("howdah"))
}

impl Server {
    pub(crate) fn gate(&self) -> Result<Gate> {
        let settings = self.settings()?;
        let silence_max = crate::keys::HTTP_SILENCE_MAX.positive_duration(&settings)?;
        let names = self.host_name.iter().cloned().chain(self.advertised_host().map(str::to_owned));
        let gate = Gate::new(self.open_to_anyone.unwrap_or_default())
            .with_host_names(names)
            .with_http_silence_max(silence_max);
        Ok(settings.secret()?.into_iter().fold(gate, Gate::with_secret))
    }

    pub(crate) fn advertised_host(&self) -> Option<&str> {
        self.advertise.as_ref().map(Advertised::host)
    }

    /// HADOOP_CONF_DIR plays no part: it usually names what an earlier start wrote.
    pub(crate) fn settings(&self) -> Result<Settings> {
        let flags = [
            (howdah_worker::keys::TASK_USER.key, &self.task_user),
            (howdah_worker::java_keys::HADOOP_CLASS_PATH.key, &self.hadoop_classpath),
        ];
        self.overrides.apply(None, flags.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?))).collect())
    }
}

impl WhichCluster {
    pub(crate) fn settings(&self) -> Result<Settings> {
        let base = match &self.dir {
            None => Settings::from_environment()?,
            Some(dir) => {
                let conf = client_settings::directory(dir);
                let is_written = conf.join(client_settings::CORE_SITE).exists();
                ensure!(is_written, "no cluster has run on {}; start one with `howdah up --dir`", dir.display());
                Settings::from_directory(&conf)?
            }
        };
        self.overrides.apply(self.fs.clone(), base)
    }
}

impl Overrides {
    fn apply(&self, file_system: Option<String>, base: Settings) -> Result<Settings> {
        let mut definitions = self.definitions.clone();
        definitions.extend(self.secret_file.clone().map(|file| (SECRET_FILE.to_owned(), file)));
        Ok(GenericOptions { files: self.files.clone(), file_system, definitions }.apply(base)?)
    }
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    GenericOptions::parse_definition(text).ok_or("expected KEY=VALUE")
}

fn volume(text: &str) -> Result<String, &'static str> {
    let is_one = !text.is_empty() && !text.contains(',');
    if is_one { Ok(text.to_owned()) } else { Err("expected one directory, without a comma; repeat --volume for more") }
}

/// Prefers IPv4, which is what Hadoop's clients dial.
pub(crate) fn socket_address(text: &str) -> std::io::Result<SocketAddr> {
    text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| std::io::ErrorKind::NotFound.into())
}

/// The name is not looked up yet, because its host may start later.
pub(crate) fn host_and_port(text: &str) -> Result<String, &'static str> {
    let address = text.trim().trim_start_matches("hdfs://").trim_end_matches('/');
    let is_valid = address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    if is_valid { Ok(address.to_owned()) } else { Err("expected HOST:PORT, such as localhost:9000") }
}
