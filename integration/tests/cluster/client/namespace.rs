//! Names: errors, attributes, listings, globs and the trash.

use futures_util::future::try_join_all;
use howdah_client::{Client, CreateOptions, Error, Settings};
use howdah_integration::{Cluster, Port, Site};

use super::{client_with, path};

#[tokio::test(flavor = "multi_thread")]
async fn names_behave_as_on_apache_hdfs() {
    let cluster = Cluster::start();
    errors_say_what_is_wrong(&cluster).await;
    attributes_and_pages(&cluster).await;
    globs(&cluster).await;
    trash(&cluster).await;
}

#[tokio::test]
async fn no_cluster_is_one_line_with_the_next_step() {
    let port = Port::reserve();
    let client = Client::new(&Settings::from_iter([("fs.defaultFS", format!("hdfs://{}", port.address()))])).unwrap();
    let error = client.stat(&path("/")).await.unwrap_err();
    assert!(matches!(error, Error::NoCluster { .. }));
    let message = error.to_string();
    assert!(message.contains(&port.address()) && message.contains("howdah up") && !message.contains('\n'), "{message}");
}

async fn touch(client: &Client, files: &[&str]) {
    for file in files {
        client.write(&path(file), b"").await.unwrap();
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Error>, message: &str) {
    assert_eq!(outcome.unwrap_err().to_string(), message);
}

pub(super) async fn errors_say_what_is_wrong(site: &dyn Site) {
    let client = site.client();
    touch(&client, &["/e/file", "/e/other"]).await;
    let [directory, file, other, none] = ["/e", "/e/file", "/e/other", "/e/none"].map(path);
    let missing = "`/e/none': No such file or directory";

    assert_fails(client.stat(&none).await, missing);
    assert_fails(client.list(&none).await, missing);
    assert_fails(client.open(&none).await, missing);
    assert_fails(client.rename(&none, &path("/e/new")).await, missing);
    assert_fails(client.rename(&file, &path("/e/none/a")).await, "`/e/none/a': No such file or directory");
    assert_fails(client.rename(&file, &other).await, "`/e/other': File exists");
    assert_fails(client.create(&file, CreateOptions::default()).await, "`/e/file': File exists");
    assert_fails(client.mkdirs(&file).await, "`/e/file': File exists");
    assert_fails(client.mkdirs(&path("/e/file/a")).await, "`/e/file/a': Not a directory");
    assert_fails(client.open(&directory).await, "`/e': Is a directory");
    assert_fails(client.delete(&directory, false).await, "`/e': Directory is not empty");
    let options = CreateOptions { require_parent: true, ..CreateOptions::default() };
    assert_fails(client.create(&path("/e/none/a"), options).await, "`/e/none/a': No such file or directory");
    let odd_blocks = client.create(&none, super::blocks_of(1_048_577)).await;
    assert_fails(odd_blocks, "dfs.blocksize is 1048577, but must be a positive multiple of 512");

    let visitor = client.as_user("visitor");
    assert_eq!(visitor.try_stat(&path("/e/file/a")).await.unwrap(), None);
    let denial = visitor.delete(&file, false).await.unwrap_err();
    assert!(matches!(&denial, Error::Denied(why) if why.contains("user=visitor") && !why.contains('\n')), "{denial}");

    client.rename_overwriting(&file, &other).await.unwrap();
    assert_eq!(
        (client.delete(&file, false).await.unwrap(), client.delete(&other, false).await.unwrap()),
        (false, true)
    );
}

pub(super) async fn attributes_and_pages(site: &dyn Site) {
    let client = client_with(site, &[("fs.permissions.umask-mode", "027"), ("dfs.replication", "2")]);
    let file = path("/a/größe表.txt");
    client.write(&file, b"abc").await.unwrap();
    let status = client.stat(&file).await.unwrap();
    assert_eq!((status.permission_text().as_str(), status.length_bytes, status.replication), ("-rw-r-----", 3, 2));
    assert_eq!(client.list(&file).await.unwrap(), [status]);

    client.set_permission(&file, 0o604).await.unwrap();
    client.set_owner(&file, Some("ada"), Some("staff")).await.unwrap();
    client.set_owner(&file, None, Some("guests")).await.unwrap();
    client.set_times(&file, Some(1_000), Some(2_000)).await.unwrap();
    client.set_times(&file, None, Some(3_000)).await.unwrap();
    let status = client.stat(&file).await.unwrap();
    assert_eq!((status.mode, status.owner.as_str(), status.group.as_str()), (0o604, "ada", "guests"));
    assert_eq!((status.modified_ms, status.accessed_ms), (1_000, 3_000));

    let many: Vec<_> = (0..2_001).map(|number| path(&format!("/a/many/{number:04}"))).collect();
    try_join_all(many.iter().map(|directory| client.mkdirs(directory))).await.unwrap();
    let listed = client.list(&path("/a/many")).await.unwrap();
    assert!(listed.iter().map(|entry| &entry.path).eq(&many));
    let page = client.list_page(&path("/a/many"), "0499x").await.unwrap();
    assert_eq!((page.entries[0].name(), page.entries.len(), page.remaining), ("0500", 1_000, 501));
    assert_eq!(client.glob("/a/many/?999").await.unwrap().len(), 2);
    let summary = client.content_summary(&path("/a")).await.unwrap();
    assert_eq!((summary.file_count, summary.directory_count, summary.length), (1, 2_003, 3));
}

pub(super) async fn globs(site: &dyn Site) {
    let client = site.client();
    touch(&client, &["/g/a/1", "/g/a/3", "/g/b/2", "/g/file", "/g/log*", "/g/log1", "/user/o[dd]/note"]).await;
    let cases: [(&str, &[&str]); 10] = [
        ("/g/*/{1,2}", &["/g/a/1", "/g/b/2"]),
        ("/g/{b/2,a/?,a/1}", &["/g/a/1", "/g/a/3", "/g/b/2"]),
        (r"/g/log\*", &["/g/log*"]),
        ("/g/log*", &["/g/log*", "/g/log1"]),
        ("/g/[!f-l]/../file", &["/g/file"]),
        ("/g/file/*", &[]),
        ("/g/none/*", &[]),
        ("/", &["/"]),
        ("hdfs:///g/f*", &["/g/file"]),
        ("{n*,/g/a}", &["/g/a", "/user/o[dd]/note"]),
    ];
    for (pattern, expected) in cases {
        let found = client.as_user("o[dd]").glob(pattern).await.unwrap();
        assert_eq!(found.iter().map(|status| status.path.as_str()).collect::<Vec<_>>(), expected, "{pattern}");
    }
}

pub(super) async fn trash(site: &dyn Site) {
    // The NameNode's interval wins over the client's.
    let client = client_with(site, &[("fs.trash.interval", "0")]);
    let current = format!("{}/.Trash/Current", client.home().unwrap());
    let discard = async |file: &str, content: &str| {
        client.write(&path(file), content.as_bytes()).await.unwrap();
        let place = client.trash(&path(file)).await.unwrap().unwrap();
        assert_eq!(client.try_stat(&path(file)).await.unwrap(), None);
        assert_eq!(client.read(&place).await.unwrap(), content.as_bytes());
        // Each run of digits becomes one `#`.
        let mut shape: Vec<char> = place.as_str()[current.len()..].replace(char::is_numeric, "#").chars().collect();
        shape.dedup_by(|next, last| (*next, *last) == ('#', '#'));
        String::from_iter(shape)
    };
    assert_eq!(discard("/t/a", "first").await, "/t/a");
    assert_eq!(discard("/t/a", "same name").await, "/t/a#");
    assert_eq!(discard("/t/a/b/c", "a file is in the way").await, "/t/a#/b/c");
    assert_eq!(discard("/t/a/d", "it is the parent").await, "/t/a#/d");
    let long = format!("/t/{}", "n".repeat(255));
    assert_ne!(discard(&long, "no room").await, discard(&long, "for a stamp").await);

    let first = path(&format!("{current}/t/a"));
    assert_eq!(client.trash(&first).await.unwrap(), None);
    assert_eq!(client.read(&first).await.unwrap(), b"first");
    assert_eq!(client.stat(&path(&format!("{current}/t"))).await.unwrap().mode, 0o700);
    assert_fails(client.trash(&path("/user")).await, "Cannot move `/user' to the trash, as it contains the trash");
    assert_fails(client.trash(&path("/t/none")).await, "`/t/none': No such file or directory");
}
