//! Starting, finding and stopping a cluster, and the one-line errors on the way.

use std::{fs, net::TcpListener, path::Path};

use howdah_integration::{Cluster, Command, Port, Signal, Site, dfs, eventually, howdah, mrjob};
use tempfile::TempDir;

fn text_of(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[track_caller]
fn put(cluster: &Cluster, path: &str) {
    cluster.dfs(&["-put", "-", path]).stdin(path).succeeds();
}

#[track_caller]
fn assert_holds(cluster: &Cluster, path: &str) {
    assert_eq!(cluster.dfs(&["-cat", path]).succeeds().text(), path);
}

fn is_empty(dir: &Path) -> bool {
    fs::read_dir(dir).unwrap().next().is_none()
}

/// Keeps a command's home, data and temporary directories inside `dir`.
fn confined(command: Command, dir: &TempDir) -> Command {
    let command = command.env("HOME", dir.path()).env("XDG_DATA_HOME", dir.path().join("data"));
    command.env("TMPDIR", dir.path()).current_dir(dir)
}

/// Stops a detached cluster even when its test fails.
struct Detached(TempDir);

impl Detached {
    fn howdah(&self, arguments: &[&str]) -> Command {
        confined(howdah(arguments), &self.0)
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        self.howdah(&["down", "--dir", text_of(&self.0.path().join("data/howdah"))]).run();
    }
}

#[test]
fn the_demo_counts_words_and_leaves_nothing_behind() {
    let dir = TempDir::new().unwrap();
    let demo = confined(howdah(&["demo"]), &dir).succeeds();
    let counts_the = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        words.contains(&"the") && words.iter().any(|word| word.parse::<u32>().is_ok_and(|count| count > 10))
    };
    assert!(demo.text().lines().any(counts_the), "{demo}");
    assert!(is_empty(dir.path()));
}

#[test]
fn the_demo_stays_on_request_until_ctrl_c() {
    let dir = TempDir::new().unwrap();
    let demo = confined(howdah(&["demo", "--stay"]), &dir).spawn();
    demo.wait_for_output("Ctrl-C");
    let output = demo.output();
    assert!(demo.listening_addresses().iter().any(|web| output.contains(&format!(":{}", web.port()))), "{output}");
    demo.end_with(Signal::INT).success();
    assert!(is_empty(dir.path()));
}

#[test]
fn up_says_how_to_connect_and_writes_hadoops_settings() {
    let cluster = Cluster::start();
    let up = cluster.servers()[0];
    up.wait_for_output(&format!("HADOOP_CONF_DIR={}", cluster.conf_dir().display()));
    for name in ["core-site.xml", "hdfs-site.xml", "mapred-site.xml", "yarn-site.xml", "log4j.properties"] {
        assert!(cluster.conf_dir().join(name).is_file(), "no {name}");
    }
    let settings = cluster.settings();
    assert_eq!(settings.get("mapreduce.framework.name").as_deref(), Some("yarn"));
    for key in
        ["fs.defaultFS", "dfs.namenode.http-address", "yarn.resourcemanager.address", "mapreduce.jobhistory.address"]
    {
        let value = settings.get(key).expect(key);
        let listens = up.listening_addresses().iter().any(|address| value.ends_with(&format!(":{}", address.port())));
        assert!(listens, "nothing listens at {key}={value}");
    }
}

#[test]
fn a_new_cluster_holds_only_a_tmp_that_anyone_may_write() {
    let cluster = Cluster::start();
    let listing = cluster.dfs(&["-ls", "/"]).succeeds();
    let lines: Vec<_> = listing.text().lines().collect();
    assert!(
        matches!(lines[..], ["Found 1 items", tmp] if tmp.starts_with("drwxrwxrwt") && tmp.ends_with(" /tmp")),
        "{listing}"
    );
}

#[test]
fn ctrl_c_stops_cleanly_and_the_files_come_back() {
    for plan in [Cluster::builder(), Cluster::builder().separate_roles()] {
        let mut cluster = plan.start();
        put(&cluster, "/kept");
        let id = cluster.status().cluster_id;
        cluster.stop();
        cluster.restart();
        assert_holds(&cluster, "/kept");
        assert_eq!((cluster.status().cluster_id, cluster.status().datanodes.len()), (id, 3));
        cluster.stop();
    }
}

#[test]
fn sigterm_and_down_stop_a_cluster_in_the_foreground() {
    let dir = TempDir::new().unwrap();
    let start = || {
        let up = howdah(&["up", "--free-ports", "--dir", text_of(dir.path())]).spawn();
        up.wait_for_output("HADOOP_CONF_DIR");
        up
    };
    start().end_with(Signal::TERM).success();
    let up = start();
    howdah(&["down", "--dir", text_of(dir.path())]).succeeds();
    up.wait().success();
}

#[test]
fn a_detached_cluster_lives_in_the_data_directory_until_down() {
    let user = Detached(TempDir::new().unwrap());
    let dir = user.0.path().join("data/howdah");
    let on_cluster = |command: Command| command.env("HADOOP_CONF_DIR", dir.join("conf"));

    // Through a pipe, which ends only if the cluster has let go of it.
    let piped = ["-o", "pipefail", "-c", r#""$0" up --detach --free-ports 2>&1 | cat"#];
    let started = confined(Command::new("bash").args(piped).arg(howdah_integration::program_path("howdah")), &user.0);
    assert!(started.succeeds().text().contains(text_of(&dir.join("conf"))));
    on_cluster(dfs(&["-put", "-", "/kept"])).stdin("kept").succeeds();
    user.howdah(&["up", "--detach", "--free-ports"]).fails().assert_one_line(&[text_of(&dir)]);

    on_cluster(user.howdah(&["down"])).succeeds();
    on_cluster(dfs(&["-ls", "/"])).fails();
    user.howdah(&["up", "--detach", "--free-ports"]).succeeds();
    assert_eq!(on_cluster(dfs(&["-cat", "/kept"])).succeeds().text(), "kept");
}

#[test]
fn down_says_so_when_no_cluster_is_left_to_stop() {
    let mut cluster = Cluster::start();
    cluster.kill();
    let down = howdah(&["down", "--dir", text_of(&cluster.dir())]).run();
    let said = format!("{}{}", down.text(), down.stderr);
    assert!(said.lines().count() == 1 && said.contains(text_of(&cluster.dir())), "{down}");
}

#[test]
fn ready_and_status_find_a_cluster_by_settings_address_or_directory() {
    let cluster = Cluster::start();
    let (uri, dir) = (format!("hdfs://{}", cluster.address()), cluster.dir());
    let ways =
        |name: &str| [cluster.howdah(&[name]), howdah(&[name, "-fs", &uri]), howdah(&[name, "--dir", text_of(&dir)])];
    for ready in ways("ready") {
        ready.succeeds();
    }
    let datanodes = cluster.status().datanodes;
    assert_eq!(datanodes.len(), 3);
    for status in ways("status").map(Command::succeeds) {
        for datanode in &datanodes {
            assert!(status.text().contains(&datanode.info.as_ref().unwrap().id.transfer_address()), "{status}");
        }
    }
}

#[test]
fn ready_names_what_is_missing_and_waits_for_it() {
    let mut cluster = Cluster::builder().datanodes(1).separate_roles().build();
    let uri = format!("hdfs://{}", cluster.address());
    let ready = |seconds| howdah(&["ready", "-fs", &uri, "--timeout", seconds]);
    let patient = ready("100").spawn();
    ready("0").fails().assert_one_line(&[&cluster.address()]);
    cluster.spawn_namenode();
    cluster.wait_until_ready();
    ready("1").fails().assert_one_line(&["DataNode"]);
    assert!(patient.is_running());
    cluster.spawn_datanode(1);
    patient.wait().success();
    put(&cluster, "/first");
}

#[test]
fn datanodes_may_start_before_their_namenode_and_outlive_it() {
    let mut cluster = Cluster::builder().datanodes(2).separate_roles().build();
    for number in 1..=2 {
        cluster.spawn_datanode(number);
        eventually("the DataNode listens", || !cluster.datanode(number).listening_addresses().is_empty());
    }
    cluster.restart();
    put(&cluster, "/before");
    cluster.kill_namenode();
    cluster.restart();
    assert_holds(&cluster, "/before");
    cluster.mrjob(&["wordcount", "/before", "/counts"]).succeeds();
    cluster.stop();
}

#[test]
fn a_port_in_use_is_named_and_nothing_is_created() {
    let (port, parent) = (Port::reserve(), TempDir::new().unwrap());
    let _occupant = TcpListener::bind(port.address()).unwrap();
    let dir = parent.path().join("new");
    for role in [&["up"][..], &["up", "--detach"], &["namenode"]] {
        let arguments = ["--listen", &port.address(), "--free-ports", "--dir", text_of(&dir)];
        howdah(role).args(arguments).fails().assert_one_line(&[&port.address(), "in use"]);
        assert!(is_empty(parent.path()), "{role:?} left something behind");
    }
}

#[test]
fn a_directory_that_another_server_holds_is_refused_and_left_alone() {
    let cluster = Cluster::start();
    put(&cluster, "/kept");
    let (address, settings) = (cluster.address(), cluster.settings().to_xml());
    for (role, dir) in [
        (&["up"][..], cluster.dir()),
        (&["namenode"], cluster.dir()),
        (&["datanode", "--namenode", &address], cluster.datanode_dir(1)),
    ] {
        howdah(role).args(["--free-ports", "--dir", text_of(&dir)]).fails().assert_one_line(&[text_of(&dir)]);
    }
    assert_eq!(cluster.settings().to_xml(), settings);
    assert_holds(&cluster, "/kept");
}

#[test]
fn without_a_cluster_each_program_names_the_address_and_the_next_step() {
    let port = Port::reserve();
    let uri = format!("hdfs://{}", port.address());
    for command in [
        dfs(&["-fs", &uri, "-ls", "/"]),
        dfs(&["-fs", &uri, "-put", "-", "/file"]),
        mrjob(&["wordcount", "-fs", &uri, "/in", "/out"]),
        howdah(&["status", "-fs", &uri]),
        howdah(&["ready", "-fs", &uri, "--timeout", "0"]),
    ] {
        command.fails().assert_one_line(&[&port.address(), "howdah up"]);
    }
}
