//! Runs lines.txt through `dfs` on Howdah and through Hadoop's shell on Apache HDFS. Every line must give the same
//! output, complaints and exit code, and both sides must end with the same files, in the cluster and on this machine.

use std::collections::BTreeMap;
use std::fs::{self, File, FileTimes};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use howdah_client::{DfsPath, Quota};
use howdah_integration::{ApacheCluster, Cluster, Site, block_on, superuser};

use super::{HARD_NAMES, write};

/// After a line that it cannot understand, each shell goes on to print a usage of its own.
const EXIT_USAGE: i32 = 255;
/// `gzip` of one line.
const PACKED: &[u8] = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xcb\xc8\xe4\x02\x00\x7a\x7a\x6f\xed\x03\x00\x00\x00";

#[derive(Default)]
struct Line {
    text: &'static str,
    user: String,
    input: String,
    arguments: Vec<String>,
    is_worded_differently: bool,
    prints_differently: bool,
}

fn lines(site: &dyn Site) -> Vec<Line> {
    let parse = |text: &'static str| {
        let mut line = Line { text, user: superuser(), ..Line::default() };
        let pieces = text.split('\'').enumerate();
        for word in pieces
            .flat_map(|(index, piece)| if index % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() })
        {
            match word.split_at_checked(1) {
                Some(("~", "")) => line.is_worded_differently = true,
                Some(("^", "")) => line.prints_differently = true,
                Some(("@", user)) => line.user = user.to_owned(),
                Some(("<", input)) => line.input = format!("{input}\r"),
                _ => line.arguments.push(
                    particulars(site).iter().fold(word.to_owned(), |word, (name, value)| word.replace(name, value)),
                ),
            }
        }
        line
    };
    include_str!("lines.txt").lines().filter(|text| !text.is_empty() && !text.starts_with('#')).map(parse).collect()
}

/// What differs between the two sides by nature.
fn particulars(site: &dyn Site) -> [(&'static str, String); 3] {
    let uri = site.client().uri().to_owned();
    [("{hdfs}", uri), ("{local}", site.local_dir().display().to_string()), ("{home}", format!("/user/{}", superuser()))]
}

#[derive(Debug, PartialEq)]
struct Answer {
    code: i32,
    output: String,
    complaints: String,
}

impl Answer {
    fn new(site: &dyn Site, line: &Line, code: i32, output: &str, errors: &str) -> Self {
        let general = |text: &str| {
            without_times(
                &particulars(site).iter().fold(text.to_owned(), |text, (name, value)| text.replace(value, name)),
            )
        };
        // Hadoop tells of the trash through its logger.
        let said =
            errors.lines().map(|line| line.split_once(" INFO fs.TrashPolicyDefault: ").map_or(line, |(_, rest)| rest));
        let said = said.filter(|line| !line.is_empty() && !line.contains(" INFO Configuration.deprecation: "));
        // Hadoop's `-expunge` logs each checkpoint, and a stack trace for anybody but the superuser.
        let said = said.filter(|_| code != 0 || line.arguments[0] != "-expunge");
        let said = said.take(if code == EXIT_USAGE { 1 } else { usize::MAX });
        let complaints = general(&said.collect::<Vec<_>>().join("\n"));
        let is_masked = line.is_worded_differently && !complaints.is_empty();
        let output = if line.prints_differently { output.is_empty().to_string() } else { general(output) };
        Self {
            code,
            output: output.replace("Usage: hadoop fs", "Usage: dfs"),
            complaints: if is_masked { "~".to_owned() } else { complaints },
        }
    }
}

/// Masks the present time, both in listings and in the names that the trash makes. The fixtures' dates stay.
fn without_times(text: &str) -> String {
    let mut text = text.as_bytes().to_vec();
    for shape in ["2099-99-99 99:99", "9999999999999"] {
        for start in 0..(text.len() + 1).saturating_sub(shape.len()) {
            let window = &mut text[start..start + shape.len()];
            if window
                .iter()
                .zip(shape.bytes())
                .all(|(&byte, wanted)| byte == wanted || wanted == b'9' && byte.is_ascii_digit())
            {
                window.fill(b'#');
            }
        }
    }
    String::from_utf8(text).unwrap()
}

fn ask_dfs(site: &dyn Site) -> Vec<Answer> {
    let ask = |line: &Line| {
        let outcome = site.dfs(&[]).args(&line.arguments).env("HADOOP_USER_NAME", &line.user).stdin(&*line.input).run();
        Answer::new(site, line, outcome.code().unwrap(), outcome.text(), &outcome.stderr)
    };
    lines(site).iter().map(ask).collect()
}

/// Also returns the usage of all of Hadoop's commands.
fn ask_hadoop(site: &dyn Site) -> (Vec<Answer>, String) {
    let mut lines = lines(site);
    lines.push(Line { user: superuser(), arguments: vec!["-usage".to_owned()], ..Line::default() });
    let script = lines.iter().map(|line| format!("{}\0{}\0{}\0\n", line.user, line.input, line.arguments.join("\0")));
    let outcome =
        site.java("ShellLines", &[]).stdin(script.collect::<String>()).time_limit(Duration::from_mins(10)).succeeds();
    let fields: Vec<&str> = outcome.text().split_terminator('\x1e').collect();
    assert_eq!(fields.len(), 3 * lines.len(), "{outcome}");
    let answers = lines.iter().zip(fields.as_chunks().0);
    let mut answers: Vec<_> = answers
        .map(|(line, [code, output, errors])| Answer::new(site, line, code.parse().unwrap(), output, errors))
        .collect();
    let usage = answers.pop().unwrap().output;
    (answers, usage)
}

/// Checks that docs/shell.md has a row for each of Hadoop's commands, which says yes just if a line of it succeeded.
fn check_documented_table(usage: &str, lines: &[Line], answers: &[Answer]) {
    let synopses: Vec<_> = usage.lines().filter_map(|line| line.strip_prefix("\t[")?.strip_suffix(']')).collect();
    assert!(synopses.len() > 40, "{usage}");
    for synopsis in synopses.into_iter().chain(["-dus", "-lsr", "-rmr"]) {
        let name = synopsis.split(' ').next().unwrap();
        let works = lines.iter().zip(answers).any(|(line, answer)| answer.code == 0 && line.arguments[0] == name);
        let row = format!("| `{}` | {} |", synopsis.replace('|', r"\|"), if works { "Yes" } else { "No" });
        assert!(include_str!("../../../../docs/shell.md").contains(&row), "docs/shell.md lacks {row}");
    }
}

/// Sets quotas, which no shell command can. The file shows that `dfs` can rename by inode and append on both sides.
fn make_cluster_files(site: &dyn Site) {
    let (client, limited) = (site.client(), DfsPath::new("/q").unwrap());
    site.dfs(&["-mkdir", "/q", "/r1"]).succeeds();
    site.dfs(&["-D", "dfs.replication=1", "-put", "one", "/r1/by-dfs"]).succeeds();
    site.dfs(&["-appendToFile", "-n", "two", "/r1/by-dfs"]).succeeds();
    block_on(client.set_quota(&limited, Quota::Limit(5), Quota::Limit(4 << 20))).unwrap();
}

fn make_local_files(site: &dyn Site) {
    let plain = ["one", "two", "tree/one", "tree/sub/leaf", "tree/sub/deeper/leaf", "tree/zebra"];
    for name in plain {
        write(site, name, format!("the file {name}\n"));
    }
    for name in HARD_NAMES.iter().chain(&["a!", "a{", "tab\there", "zero\u{200b}width", "😀", "Ａ", ".hidden"]) {
        write(site, &format!("names/{name}"), format!("{name}\n"));
    }
    for number in 0..130 {
        write(site, &format!("many/{number}"), format!("{number}\n"));
    }
    write(site, "empty", "");
    write(site, "packed.gz", PACKED);
    write(site, "large", (0..400_000).map(|number| format!("{number}\n")).collect::<String>());
    fs::create_dir(site.local_dir().join("tree/hollow")).unwrap();
    fs::set_permissions(site.local_dir().join("tree/zebra"), fs::Permissions::from_mode(0o750)).unwrap();
    // Dates before 2000, which `without_times` leaves alone. Some sizes and times tie.
    for (name, length, modified_day, accessed_day) in
        [("a", 1_280, 3, 9), ("b", 5, 5, 8), ("c", 2_048, 3, 11), ("d", 5, 4, 10)]
    {
        let day = |day: u64| UNIX_EPOCH + Duration::from_hours(24 * (10_000 + day));
        let file = File::open(write(site, &format!("dated/{name}"), "x".repeat(length))).unwrap();
        file.set_times(FileTimes::new().set_modified(day(modified_day)).set_accessed(day(accessed_day))).unwrap();
    }
}

/// Each path's attributes and content.
type Tree = BTreeMap<String, (String, Vec<u8>)>;

fn add_local_tree(tree: &mut Tree, path: &Path, shown: &str) {
    let mode = format!("{:o}", path.metadata().unwrap().permissions().mode());
    tree.insert(shown.to_owned(), (mode, if path.is_dir() { Vec::new() } else { fs::read(path).unwrap() }));
    for entry in fs::read_dir(path).into_iter().flatten().map(Result::unwrap) {
        add_local_tree(tree, &entry.path(), &format!("{shown}/{}", entry.file_name().display()));
    }
}

fn tree(site: &dyn Site) -> Tree {
    let (mut tree, client) = (Tree::new(), site.client());
    add_local_tree(&mut tree, site.local_dir(), "{local}");
    let mut pending = block_on(client.list(&DfsPath::root())).unwrap();
    while let Some(entry) = pending.pop() {
        let mut content = Vec::new();
        match entry.is_directory() {
            true => pending.extend(block_on(client.list(&entry.path)).unwrap()),
            false => content = block_on(client.read(&entry.path)).unwrap(),
        }
        let attributes = (entry.permission_text(), entry.owner, entry.group, entry.replication, entry.block_size_bytes);
        tree.insert(without_times(entry.path.as_str()), (format!("{attributes:?}"), content));
    }
    tree
}

/// The first line at which two texts part.
fn first_difference<'a>(ours: &'a str, theirs: &'a str) -> (Option<&'a str>, Option<&'a str>) {
    let shared = ours.lines().zip(theirs.lines()).take_while(|(ours, theirs)| ours == theirs).count();
    (ours.lines().nth(shared), theirs.lines().nth(shared))
}

#[test]
fn every_line_is_answered_as_hadoop_answers_it() {
    let apache = ApacheCluster::builder().setting("fs.trash.interval", 1_440).setting("dfs.replication", 3).start();
    let howdah = Cluster::start();
    for site in [&apache as &dyn Site, &howdah] {
        make_local_files(site);
        make_cluster_files(site);
    }

    let (answers, (hadoops_answers, usage)) = thread::scope(|scope| {
        let theirs = scope.spawn(|| ask_hadoop(&apache));
        (ask_dfs(&howdah), theirs.join().unwrap())
    });
    let lines = lines(&howdah);
    let mut differences = Vec::new();
    for (line, (ours, theirs)) in lines.iter().zip(answers.iter().zip(&hadoops_answers)) {
        if ours != theirs {
            let (our_output, their_output) = first_difference(&ours.output, &theirs.output);
            let (our_complaint, their_complaint) = first_difference(&ours.complaints, &theirs.complaints);
            differences.push(format!(
                "{}\n  dfs:    {} {our_output:?} {our_complaint:?}\n  Hadoop: {} {their_output:?} {their_complaint:?}",
                line.text, ours.code, theirs.code
            ));
        }
    }
    let (ours, theirs) = (tree(&howdah), tree(&apache));
    for path in ours.keys().chain(theirs.keys().filter(|path| !ours.contains_key(*path))) {
        if ours.get(path) != theirs.get(path) {
            let [ours, theirs] =
                [&ours, &theirs].map(|tree| tree.get(path).map(|(attributes, bytes)| (attributes, bytes.len())));
            differences.push(format!("{path}\n  dfs:    {ours:?}\n  Hadoop: {theirs:?}"));
        }
    }
    assert!(differences.is_empty(), "{} differences:\n{}", differences.len(), differences.join("\n"));
    check_documented_table(&usage, &lines, &answers);
}
