//! Finds Java and Hadoop's jars on this host. Nothing is run, and either may appear or change while a worker runs.

use std::{
    collections::HashSet,
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_wire::settings::Settings;
use parking_lot::Mutex;

/// Each has jars, and more in `lib`.
const PARTS: [&str; 4] = ["common", "hdfs", "yarn", "mapreduce"];
const NEEDED_JARS: [&str; 4] =
    ["hadoop-common", "hadoop-hdfs-client", "hadoop-mapreduce-client-core", "hadoop-yarn-common"];
/// A busy worker asks many times a second.
const FINDING_LIFETIME: Duration = Duration::from_millis(500);
/// Listing some hundred jars would be most of what an idle cluster does.
const SUCCESS_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Installation {
    pub(crate) java: PathBuf,
    pub(crate) home: Option<PathBuf>,
    /// Jars, and then directories, which a class archive cannot cover.
    pub(crate) class_path: Vec<PathBuf>,
    /// The jars of Hadoop's examples and tests. They are jobs, whose static fields must start fresh like any other's.
    pub(crate) programs: Vec<PathBuf>,
}

/// An error is a sentence with the next step.
type Finding = Result<Arc<Installation>, String>;

pub(crate) struct Finder {
    class_path: Option<String>,
    home: Option<PathBuf>,
    default_home: Option<PathBuf>,
    last: Mutex<Option<(Instant, Finding)>>,
}

impl Finder {
    pub(crate) fn new(settings: &Settings, default_home: Option<PathBuf>) -> Self {
        let (class_path, home) = (settings.trimmed(crate::keys::HADOOP_CLASS_PATH.key), variable("HADOOP_HOME"));
        Self { class_path, home, default_home, last: Mutex::default() }
    }

    pub(crate) fn find(&self) -> Finding {
        self.find_unless(|_, age| age <= FINDING_LIFETIME)
    }

    /// For a worker's every call. What was found is looked for again only when a job needs it, or after a while.
    pub(crate) fn lack(&self) -> Option<String> {
        self.find_unless(|finding, age| age <= if finding.is_ok() { SUCCESS_LIFETIME } else { FINDING_LIFETIME }).err()
    }

    fn find_unless(&self, is_fresh: impl Fn(&Finding, Duration) -> bool) -> Finding {
        let mut last = self.last.lock();
        last.take_if(|(time, finding)| !is_fresh(finding, time.elapsed()));
        last.get_or_insert_with(|| (Instant::now(), find_java().and_then(|java| self.find_hadoop(java)))).1.clone()
    }

    fn find_hadoop(&self, java: PathBuf) -> Finding {
        let home = self.home.as_ref().or(self.default_home.as_ref()).and_then(|home| fs::canonicalize(home).ok());
        let mut entries: Vec<PathBuf> = match (&self.class_path, &home) {
            (Some(class_path), _) => class_path.split(':').flat_map(expand).collect(),
            (None, Some(home)) => (PARTS.iter().map(|part| home.join("share/hadoop").join(part)))
                .flat_map(|part| [jars_in(&part.join("lib")), jars_in(&part)].concat())
                .collect(),
            (None, None) => Vec::new(),
        };
        // The parts of a release repeat many libraries, and a class that is missing is looked for in every jar.
        let mut names = HashSet::new();
        entries.retain(|entry| entry.is_dir() || names.insert(name_of(entry).to_owned()));
        let is_program = |jar: &PathBuf| {
            name_of(jar).starts_with("hadoop-mapreduce-examples") || name_of(jar).ends_with("-tests.jar")
        };
        let (programs, mut class_path): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_program);
        class_path.sort_by_cached_key(|entry| entry.is_dir());
        match NEEDED_JARS.iter().find(|needed| !class_path.iter().any(|jar| name_of(jar).starts_with(*needed))) {
            None => Ok(Arc::new(Installation { java, home, class_path, programs })),
            Some(missing) => Err(self.explain(missing)),
        }
    }

    fn explain(&self, missing: &str) -> String {
        match (&self.class_path, &self.home) {
            (Some(_), _) => {
                format!("Its --hadoop-classpath has no {missing} jar; give it what `hadoop classpath` prints")
            }
            (None, Some(home)) => format!(
                "Its HADOOP_HOME, {home:?}, has no {missing} jar under share/hadoop; \
                 name a release of Hadoop 3.3 or later, or what `howdah hadoop-client DIR` makes"
            ),
            (None, None) => "It has no Hadoop jars; run `howdah hadoop-client DIR` on its host, \
                             or start it with HADOOP_HOME or --hadoop-classpath"
                .into(),
        }
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn find_java() -> Result<PathBuf, String> {
    let real = |directory: PathBuf| fs::canonicalize(directory.join("java")).ok().filter(|java| java.is_file());
    match variable("JAVA_HOME") {
        Some(home) => {
            real(home.join("bin")).ok_or_else(|| format!("Its JAVA_HOME, {home:?}, has no bin/java; correct it"))
        }
        None => (env::split_paths(&env::var_os("PATH").unwrap_or_default()).find_map(real))
            .ok_or_else(|| "It has no Java; install one on its host, or start it with JAVA_HOME".into()),
    }
}

/// One entry of a class path, as Java reads it.
fn expand(entry: &str) -> Vec<PathBuf> {
    match std::path::absolute(entry) {
        Ok(path) if path.ends_with("*") => jars_in(&path.with_file_name("")),
        Ok(path) if path.exists() => vec![path],
        _ => Vec::new(),
    }
}

/// In the order of their names.
pub(crate) fn jars_in(directory: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut jars: Vec<_> = all.filter(|path| is_jar(name_of(path))).collect();
    jars.sort();
    jars
}

pub(crate) fn is_jar(name: &str) -> bool {
    name.ends_with(".jar") || name.ends_with(".JAR")
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(class_path: Option<String>, home: Option<&Path>) -> Result<[Vec<String>; 2], String> {
        let finder = Finder { class_path, home: home.map(Path::to_owned), default_home: None, last: Mutex::default() };
        let found = finder.find_hadoop(PathBuf::new())?;
        Ok([&found.class_path, &found.programs].map(|jars| jars.iter().map(|jar| name_of(jar).into()).collect()))
    }

    #[test]
    fn a_release_gives_each_jar_once_and_a_lack_is_named() {
        let home = tempfile::tempdir().unwrap();
        let share = home.path().join("share/hadoop");
        for jar in [
            "common/lib/guava.jar",
            "common/hadoop-common-3.jar",
            "common/hadoop-common-3-tests.jar",
            "hdfs/lib/guava.jar",
            "hdfs/hadoop-hdfs-client-3.jar",
            "yarn/hadoop-yarn-common-3.jar",
            "mapreduce/hadoop-mapreduce-client-core-3.jar",
            "tools/lib/hadoop-aws-3.jar",
        ] {
            fs::create_dir_all(share.join(jar).parent().unwrap()).unwrap();
            fs::write(share.join(jar), "").unwrap();
        }
        let [jars, programs] = find(None, Some(home.path())).unwrap();
        assert_eq!(
            (jars.len(), &jars[0][..], &programs[..]),
            (5, "guava.jar", &["hadoop-common-3-tests.jar".into()][..])
        );

        let listed = |parts: &[&str]| Some(parts.iter().map(|part| format!("{}/{part}/*:", share.display())).collect());
        assert_eq!(find(listed(&PARTS), None).unwrap()[0].len(), 4);
        assert!(find(listed(&PARTS[..3]), Some(home.path())).unwrap_err().contains("no hadoop-mapreduce-client-core"));
        assert!(find(None, Some(&share)).unwrap_err().contains("Its HADOOP_HOME"));
        assert!(find(None, None).unwrap_err().contains("howdah hadoop-client"));
    }
}
