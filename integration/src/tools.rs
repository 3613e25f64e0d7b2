//! Other people's programs, installed on first use into `target/tools`: Apache Hadoop, and Java, Python and Go clients.
//!
//! A tool's directory is named after a hash of its recipe, so a changed recipe installs afresh. A lock makes parallel
//! tests wait for one installation, and a marker written last keeps an interrupted one from being trusted.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use sha2::{Digest, Sha256};

use crate::{Command, programs::profile_dir};

/// A few hundred megabytes over a slow line.
const INSTALL_TIME_LIMIT: Duration = Duration::from_secs(20 * 60);

/// Apache Hadoop 3.5.0, laid out like its release archive.
pub fn hadoop_home() -> &'static Path {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
        let recipe = ["install", "launcher", "log4j.properties", "pom.xml"].map(|name| source("hadoop").join(name));
        install_once("hadoop", &recipe, |home| {
            Command::new(source("hadoop/install")).arg(home).time_limit(INSTALL_TIME_LIMIT).succeeds();
        })
    });
    &HOME
}

/// Apache's `hadoop` command, pointed at no cluster.
pub fn hadoop(arguments: &[&str]) -> Command {
    Command::new(hadoop_home().join("bin/hadoop")).args(arguments)
}

/// Apache's example jobs, for `hadoop jar`.
pub fn hadoop_examples_jar() -> PathBuf {
    hadoop_home().join("share/hadoop/mapreduce/hadoop-mapreduce-examples.jar")
}

/// The program `integration/java/<class>.java`, pointed at no cluster. It may use Hadoop's tools, such as Streaming.
pub fn java(class: &str) -> Command {
    let file = source(&format!("java/{class}.java"));
    let jars = format!("{}/share/hadoop/tools/lib/*", hadoop_home().display());
    let classes = install_once(&format!("java-{class}"), &[file.clone(), source("hadoop/pom.xml")], |classes| {
        compile_java(std::slice::from_ref(&file), &jars_with_hadoops(&jars), classes);
    });
    hadoop(&[class]).env("HADOOP_CLASSPATH", format!("{}:{jars}", classes.display()))
}

/// A class of the project `integration/java/<project>/`, or of a jar that its `pom.xml` adds to Hadoop's.
pub fn java_project(project: &str, class: &str) -> Command {
    let sources = files_in(&format!("java/{project}"), "java");
    let jars = maven_jars(project, "");
    let recipe = [&sources[..], &[source(&format!("java/{project}/pom.xml")), source("hadoop/pom.xml")]].concat();
    let classes = install_once(&format!("java-{project}"), &recipe, |classes| {
        compile_java(&sources, &jars_with_hadoops(&jars), classes);
    });
    hadoop(&[class]).env("HADOOP_CLASSPATH", format!("{}:{jars}", classes.display()))
}

/// `integration/java/older_client/Tour.java`, with only the client jars of another Hadoop release.
pub fn older_java_client(release: &str) -> Command {
    let jars = maven_jars("older_client", release);
    let sources = files_in("java/older_client", "java");
    let classes = install_once(&format!("java-older_client{release}"), &sources, |classes| {
        compile_java(&sources, &jars, classes);
    });
    Command::new("java").args(["-cp", &format!("{}:{jars}", classes.display()), "Tour"]).env("LC_ALL", "C.UTF-8")
}

/// The program `integration/go/<name>/`.
pub fn go(name: &str) -> Command {
    let recipe = [files_in(&format!("go/{name}"), "go"), vec![source("go/go.sum")]].concat();
    let dir = install_once(&format!("go-{name}"), &recipe, |dir| {
        let build = Command::new("go").args(["build", "-buildvcs=false", "-o"]).arg(dir).arg(format!("./{name}"));
        build.env("CGO_ENABLED", "0").current_dir(source("go")).time_limit(INSTALL_TIME_LIMIT).succeeds();
    });
    Command::new(dir.join(name))
}

/// The program `integration/python/<script>.py`, with the packages that `<script>.txt` beside it lists.
pub fn python(script: &str) -> Command {
    let requirements = source(&format!("python/{script}.txt"));
    let environment = install_once(&format!("python-{script}"), std::slice::from_ref(&requirements), |environment| {
        Command::new("python3").args(["-m", "venv"]).arg(environment).succeeds();
        let pip = Command::new(environment.join("bin/pip")).args(["install", "--quiet", "--requirement"]);
        pip.arg(&requirements).time_limit(INSTALL_TIME_LIMIT).succeeds();
    });
    Command::new(environment.join("bin/python")).arg(source(&format!("python/{script}.py")))
}

/// Whether [`weed`] can be installed.
pub fn has_micromamba() -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join("micromamba").is_file())
}

/// SeaweedFS's one program, from conda-forge.
pub fn weed() -> Command {
    conda("seaweedfs", "weed")
}

/// Compose from conda-forge, or without `micromamba` Docker's own. Neither needs an engine to read a file.
pub fn docker_compose() -> Command {
    if has_micromamba() { conda("docker-compose", "docker-compose") } else { Command::new("docker").arg("compose") }
}

/// A program of the packages that `integration/conda/<name>.txt` lists.
fn conda(name: &str, program: &str) -> Command {
    let packages = source(&format!("conda/{name}.txt"));
    let dir = install_once(name, std::slice::from_ref(&packages), |dir| {
        let create =
            Command::new("micromamba").args(["create", "--yes", "--override-channels", "--channel=conda-forge"]);
        let create = create.arg("--prefix").arg(dir.join("environment")).arg("--file").arg(&packages);
        create.time_limit(INSTALL_TIME_LIMIT).succeeds();
    });
    Command::new(dir.join("environment/bin").join(program))
}

/// What a Java project's `pom.xml` lists, as an entry of a class path. The file sees `release` as `${release}`.
fn maven_jars(project: &str, release: &str) -> String {
    let pom = source(&format!("java/{project}/pom.xml"));
    let dir = install_once(&format!("jars-{project}{release}"), std::slice::from_ref(&pom), |dir| {
        // A copy, so that Maven leaves nothing in the source tree.
        fs::copy(&pom, dir.join("pom.xml")).expect("a copy of the project file");
        let copy = ["--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=lib"];
        let maven = Command::new("mvn").args(copy).arg(format!("-Drelease={release}"));
        maven.current_dir(dir).time_limit(INSTALL_TIME_LIMIT).succeeds();
    });
    format!("{}/lib/*", dir.display())
}

fn jars_with_hadoops(jars: &str) -> String {
    hadoop(&["classpath"]).env("HADOOP_CLASSPATH", jars).succeeds().text().trim_end().to_owned()
}

/// A warning fails, but for the two kinds that are about other people's jars.
fn compile_java(sources: &[PathBuf], class_path: &str, classes: &Path) {
    let strict =
        Command::new("javac").args(["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-encoding", "UTF-8"]);
    strict.args(["-cp", class_path, "-d"]).arg(classes).args(sources).succeeds();
}

fn files_in(relative_dir: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(source(relative_dir)).expect(relative_dir).map(|entry| entry.expect("an entry").path());
    let mut files: Vec<_> = entries.filter(|file| file.extension().is_some_and(|found| found == extension)).collect();
    files.sort();
    files
}

fn source(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn install_once(name: &str, recipe: &[PathBuf], install: impl FnOnce(&Path)) -> PathBuf {
    let mut hash = Sha256::new();
    for file in recipe {
        hash.update(fs::read(file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display())));
    }
    let version: String = hash.finalize()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    let tools = profile_dir().with_file_name("tools");
    let dir = tools.join(format!("{name}-{version}"));
    fs::create_dir_all(&tools).expect("a directory for tools");
    let lock = File::create(tools.join(format!("{name}.lock"))).expect("a lock file");
    lock.lock().expect("a lock");
    let marker = dir.join(".installed");
    if !marker.exists() {
        if dir.exists() {
            fs::remove_dir_all(&dir).expect("an interrupted installation can be removed");
        }
        fs::create_dir(&dir).expect("a directory for a tool");
        install(&dir);
        File::create(marker).expect("a marker file");
    }
    dir
}
