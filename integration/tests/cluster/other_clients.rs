//! Go's client and rclone, and one list of hard names through every interface.

use std::{collections::BTreeMap, fs, path::Path};

use howdah_integration::{Cluster, Command, HARD_NAMES, Site, block_on, seeded_bytes, superuser, tools};
use reqwest::Url;

use crate::interchange::hdfs_native;

/// Contents by name.
type Files = BTreeMap<String, Vec<u8>>;

fn store(dir: &Path, files: &Files) {
    fs::create_dir(dir).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(dir.join(name), bytes).unwrap());
}

#[track_caller]
fn assert_holds(dir: &Path, expected: &Files) {
    let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
    let found: Files =
        entries.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect();
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()), "in {}", dir.display());
    expected.iter().for_each(|(name, bytes)| assert!(found[name] == *bytes, "{name} differs in {}", dir.display()));
}

fn go(cluster: &Cluster) -> Command {
    cluster.attach(tools::go("colinmarc")).arg(cluster.address()).env("HADOOP_USER_NAME", superuser())
}

/// Takes the cluster's paths as `:hdfs:/path`, and retries nothing.
fn rclone(cluster: &Cluster, arguments: &[&str]) -> Command {
    let options = ["--config", "/dev/null", "--no-unicode-normalization", "--retries", "1", "--low-level-retries", "1"];
    let command = cluster.attach(Command::new("rclone")).args(arguments).args(options);
    command.args(["--hdfs-namenode", &cluster.address(), "--hdfs-username", &superuser()])
}

#[test]
fn go_closes_small_files_at_the_first_attempt_and_appends() {
    let cluster = Cluster::start();
    let local = |name| cluster.local_dir().join(name);
    // The last two end on the edge of a block, and just before it.
    let lengths = (0..200).map(|number| number * 23).chain([2 << 20, (1 << 20) - 1]);
    let mut files: Files = lengths.map(|length| (length.to_string(), seeded_bytes(length as u64, length))).collect();
    store(&local("first"), &files);
    go(&cluster).args(["put", "first", "/go"]).succeeds();

    let more: Files =
        ["0", "23", "529", "1048575", "2097152"].map(|name| (name.to_owned(), seeded_bytes(1, 700))).into();
    store(&local("more"), &more);
    for _ in 0..2 {
        go(&cluster).args(["append", "more", "/go"]).succeeds();
        more.iter().for_each(|(name, bytes)| files.get_mut(name).unwrap().extend(bytes));
    }
    go(&cluster).args(["get", "/go", "by-go"]).succeeds();
    assert_holds(&local("by-go"), &files);
    cluster.dfs(&["-get", "/go", "by-dfs"]).succeeds();
    assert_holds(&local("by-dfs"), &files);
}

#[test]
fn rclone_keeps_a_directory_in_step() {
    let cluster = Cluster::start();
    let local = |name| cluster.local_dir().join(name);
    let file = |name: &str, length: usize| (name.to_owned(), seeded_bytes(length as u64, length));
    store(&local("old"), &[file("empty", 0), file("changed", 10), file("removed", 20)].into());
    let new = [file("empty", 0), file("changed", 30), file("added", 3 << 20)].into();
    store(&local("new"), &new);
    rclone(&cluster, &["sync", "old", ":hdfs:/mirror"]).succeeds();
    rclone(&cluster, &["sync", "new", ":hdfs:/mirror"]).succeeds();
    rclone(&cluster, &["move", ":hdfs:/mirror", ":hdfs:/moved"]).succeeds();
    rclone(&cluster, &["check", "--download", "new", ":hdfs:/moved"]).succeeds();
    cluster.dfs(&["-get", "/moved", "back"]).succeeds();
    assert_holds(&local("back"), &new);
    rclone(&cluster, &["purge", ":hdfs:/moved"]).succeeds();
    cluster.dfs(&["-test", "-e", "/moved"]).fails();
}

#[derive(Debug, Clone, Copy)]
enum Interface {
    Dfs,
    JavaHdfs,
    JavaWebHdfs,
    HdfsNative,
    Go,
    Rclone,
    Http,
}

impl Interface {
    fn put(self, cluster: &Cluster, local: &str, dir: &str) {
        match self {
            Self::Dfs => cluster.dfs(&["-put", local, dir]),
            Self::JavaHdfs | Self::JavaWebHdfs => self.hadoop_fs(cluster).args(["-put", "-d", local, dir]),
            Self::HdfsNative => hdfs_native(cluster).args(["put", local, dir, "1048576"]),
            Self::Go => go(cluster).args(["put", local, dir]),
            Self::Rclone => rclone(cluster, &["copy", local, &format!(":hdfs:{dir}")]),
            Self::Http => return block_on(put_over_http(cluster, &cluster.local_dir().join(local), dir)),
        }
        .succeeds();
    }

    fn get(self, cluster: &Cluster, dir: &str, local: &str) {
        match self {
            Self::Dfs => cluster.dfs(&["-get", dir, local]),
            Self::JavaHdfs | Self::JavaWebHdfs => self.hadoop_fs(cluster).args(["-get", dir, local]),
            Self::HdfsNative => hdfs_native(cluster).args(["get", dir, local]),
            Self::Go => go(cluster).args(["get", dir, local]),
            Self::Rclone => rclone(cluster, &["copy", &format!(":hdfs:{dir}"), local]),
            Self::Http => return store(&cluster.local_dir().join(local), &block_on(get_over_http(cluster, dir))),
        }
        .succeeds();
    }

    fn hadoop_fs(self, cluster: &Cluster) -> Command {
        let uri = match self {
            Self::JavaWebHdfs => format!("webhdfs://{}", cluster.web_address()),
            _ => format!("hdfs://{}", cluster.address()),
        };
        cluster.hadoop(&["fs", "-fs", &uri]).env("HADOOP_OPTS", "-XX:TieredStopAtLevel=1")
    }
}

/// Each interface is paired with `dfs`, so that a mistake in writing cannot be undone by the same mistake in reading.
#[test]
fn hard_names_pass_unchanged_through_every_interface() {
    use Interface::*;
    let cluster = Cluster::start();
    let files: Files = HARD_NAMES.map(|name| (name.to_owned(), name.into())).into();
    store(&cluster.local_dir().join("names"), &files);
    for interface in [Dfs, JavaHdfs, JavaWebHdfs, HdfsNative, Go, Rclone, Http] {
        let [dir, written, read] = ["/", "written-by-", "read-by-"].map(|prefix| format!("{prefix}{interface:?}"));
        interface.put(&cluster, "names", &dir);
        Dfs.get(&cluster, &dir, &written);
        assert_holds(&cluster.local_dir().join(written), &files);
        interface.get(&cluster, "/Dfs", &read);
        assert_holds(&cluster.local_dir().join(read), &files);
    }
}

fn webhdfs_url(cluster: &Cluster, dir: &str, name: Option<&str>, operation: &str) -> Url {
    let (address, user) = (cluster.web_address(), superuser());
    let mut url = Url::parse(&format!("http://{address}/webhdfs/v1{dir}?op={operation}&user.name={user}")).unwrap();
    url.path_segments_mut().unwrap().extend(name);
    url
}

async fn put_over_http(cluster: &Cluster, local: &Path, dir: &str) {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for file in fs::read_dir(local).unwrap().map(Result::unwrap) {
        let url = webhdfs_url(cluster, dir, file.file_name().to_str(), "CREATE");
        assert_eq!(http.put(url).body(fs::read(file.path()).unwrap()).send().await.unwrap().status(), 201);
    }
}

async fn get_over_http(cluster: &Cluster, dir: &str) -> Files {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = async |url| http.get(url).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
    let listing: serde_json::Value =
        serde_json::from_slice(&get(webhdfs_url(cluster, dir, None, "LISTSTATUS")).await).unwrap();
    let mut files = Files::new();
    for status in listing["FileStatuses"]["FileStatus"].as_array().unwrap() {
        let name = status["pathSuffix"].as_str().unwrap();
        files.insert(name.to_owned(), get(webhdfs_url(cluster, dir, Some(name), "OPEN")).await.to_vec());
    }
    files
}
