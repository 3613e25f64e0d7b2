//! Moving data and long listings: with real clients, through a forwarder, and when an upload goes wrong.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use futures_util::future::try_join_all;
use howdah_integration::{Cluster, HARD_NAMES, Site, assert_same_bytes, eventually, seeded_bytes, superuser, tools};

use super::{answer, ask, curl, location, upload, url};
use crate::client::{blocks_of, path};

const MIB: usize = 1 << 20;

#[test]
fn pythons_hdfs_and_fsspec_work() {
    let cluster = Cluster::start();
    let python = cluster.attach(tools::python("webhdfs_clients")).env("no_proxy", "*");
    python.args([cluster.web_address(), superuser()]).args(HARD_NAMES).succeeds();
}

#[test]
fn curl_moves_a_file_of_several_blocks_and_any_range_of_it() {
    let (cluster, data) = (Cluster::start(), seeded_bytes(1, 5 * MIB + 77));
    let local = cluster.local_dir().join("data");
    std::fs::write(&local, &data).unwrap();
    let create = curl("PUT", &url(&cluster, "/f?op=CREATE&blocksize=2097152")).args(["--location", "--upload-file"]);
    assert_eq!(answer(create.arg(&local)).status, 201);
    for (offset, length) in [(0, data.len()), (1, 511), (2 * MIB - 3, MIB + 9), (data.len() - 1, 1)] {
        let read = ask(&cluster, "GET", &format!("/f?op=OPEN&offset={offset}&length={length}"));
        assert_same_bytes(&read.body, &data[offset..offset + length], "a range");
    }
}

#[test]
fn rapid_appends_to_one_url_land_in_order() {
    let cluster = Cluster::start();
    upload(&cluster, "PUT", "/log?op=CREATE", b"");
    let append = location("POST", &url(&cluster, "/log?op=APPEND"));
    let lines: Vec<_> = (0..50).map(|number| format!("line {number}\n")).collect();
    for line in &lines {
        assert_eq!(answer(curl("POST", &append).args(["--data-binary", line])).status, 200);
    }
    assert_eq!(ask(&cluster, "GET", "/log?op=OPEN").text(), lines.concat());
}

#[tokio::test(flavor = "multi_thread")]
async fn names_are_decoded_once_and_a_listing_spans_pages() {
    let cluster = Cluster::start();
    let names =
        [("a%2Bb", "a+b"), ("a%2520b", "a%20b"), ("k%3D1", "k=1"), ("c+d%20%22%3F%23%5C%E8%A1%A8", "c+d \"?#\\表")];
    let client = cluster.client();
    for (encoded, name) in names {
        assert_eq!(upload(&cluster, "PUT", &format!("/d/{encoded}?op=CREATE"), name.as_bytes()).status, 201);
        assert_eq!(client.read(&path(&format!("/d/{name}"))).await.unwrap(), name.as_bytes());
    }
    let many: Vec<_> = (0..2_100).map(|number| path(&format!("/d/{number}"))).collect();
    try_join_all(many.iter().map(|directory| client.mkdirs(directory))).await.unwrap();
    let mut expected: Vec<_> = many.iter().map(|path| path.name()).chain(names.map(|pair| pair.1)).collect();
    expected.sort_unstable();

    let listing = ask(&cluster, "GET", "/d?op=LISTSTATUS").json();
    let listed = listing["FileStatuses"]["FileStatus"].as_array().unwrap().iter();
    assert_eq!(listed.map(|entry| entry["pathSuffix"].as_str().unwrap()).collect::<Vec<_>>(), expected);
    let batch = ask(&cluster, "GET", &format!("/d?op=LISTSTATUS_BATCH&startAfter={}", expected[99])).json();
    assert_eq!(batch["DirectoryListing"]["remainingEntries"], expected.len() - 1_100);
}

#[tokio::test(flavor = "multi_thread")]
async fn redirects_name_the_forwarder() {
    let cluster = Cluster::start();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (front, back) = (listener.local_addr().unwrap().to_string(), cluster.web_address());
    let through = |request| url(&cluster, request).replace(&cluster.web_address(), &front);
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = tokio::net::TcpStream::connect(&back).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    for (method, request) in
        [("PUT", "/f?op=CREATE"), ("POST", "/f?op=APPEND"), ("GET", "/f?op=OPEN"), ("GET", "/f?op=GETFILECHECKSUM")]
    {
        let second_step = location(method, &through(request));
        assert!(second_step.starts_with(&format!("http://{front}/webhdfs/v1/f?")), "{second_step}");
        let head = answer(curl(method, &through(request)).arg("--include"));
        assert!(head.status == 307 && head.text().contains(&format!("location: {second_step}\r\n")), "{}", head.text());
        assert!(answer(curl(method, &second_step)).status < 300);
    }
}

/// Sends the head of a request that announces `length_bytes`, and like Python and Java does not wait for a go-ahead.
fn start_upload(cluster: &Cluster, method: &str, second_step: &str, length_bytes: usize) -> TcpStream {
    let mut stream = TcpStream::connect(cluster.web_address()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let target = &second_step[second_step.find("/webhdfs").unwrap()..];
    let headers = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {length_bytes}");
    write!(stream, "{method} {target} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    stream
}

#[test]
fn a_refused_upload_gets_a_readable_answer() {
    let cluster = Cluster::start();
    upload(&cluster, "PUT", "/f?op=CREATE", b"x");
    let append = location("POST", &url(&cluster, "/f?op=APPEND"));
    ask(&cluster, "DELETE", "/f?op=DELETE");
    let (mut stream, mut response) = (start_upload(&cluster, "POST", &append, 64 * MIB), String::new());
    stream.write_all(&vec![0; 64 * MIB]).unwrap();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 404") && response.contains("FileNotFoundException"), "{response}");
}

#[test]
fn an_upload_past_a_quota_is_refused_and_leaves_nothing() {
    let cluster = Cluster::start();
    ask(&cluster, "PUT", "/small?op=MKDIRS");
    ask(&cluster, "PUT", &format!("/small?op=SETQUOTA&storagespacequota={}", 2 * MIB));
    // The quota strikes at the close of the first, and in the middle of the second.
    for length_bytes in [2 * MIB + 1, 32 * MIB] {
        let refused =
            upload(&cluster, "PUT", "/small/f?op=CREATE&replication=1&blocksize=1048576", &vec![7; length_bytes]);
        assert_eq!(refused.refusal(), "403 DSQuotaExceededException");
        assert_eq!(ask(&cluster, "GET", "/small/f?op=GETFILESTATUS").status, 404);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_open_file_reads_up_to_its_last_flush() {
    let (cluster, data) = (Cluster::start(), seeded_bytes(2, MIB + 1_000));
    let mut writer = cluster.client().create(&path("/open"), blocks_of(MIB)).await.unwrap();
    for range in [0..0, 0..5, 5..700, 700..MIB, MIB..data.len()] {
        writer.write_all(&data[range.clone()]).await.unwrap();
        writer.hflush().await.unwrap();
        assert_same_bytes(&ask(&cluster, "GET", "/open?op=OPEN").body, &data[..range.end], "the open file");
    }
    assert_eq!(ask(&cluster, "GET", "/open?op=GETFILECHECKSUM").refusal(), "403 IOException");
}

#[test]
fn an_upload_that_breaks_off_leaves_no_new_file_and_no_lease() {
    let cluster = Cluster::start();
    let status = |request| ask(&cluster, "GET", request).status;
    let create = start_upload(&cluster, "PUT", &location("PUT", &url(&cluster, "/new?op=CREATE")), MIB);
    eventually("the file appears", || status("/new?op=GETFILESTATUS") == 200);
    drop(create);
    eventually("the file goes", || status("/new?op=GETFILESTATUS") == 404);

    upload(&cluster, "PUT", "/log?op=CREATE", b"old ");
    let mut append = start_upload(&cluster, "POST", &location("POST", &url(&cluster, "/log?op=APPEND")), MIB);
    let is_closed =
        || ask(&cluster, "GET", "/log?op=GET_BLOCK_LOCATIONS").json()["LocatedBlocks"]["isUnderConstruction"] == false;
    eventually("the append has begun", || !is_closed());
    assert_eq!(upload(&cluster, "POST", "/log?op=APPEND", b"rival").refusal(), "403 AlreadyBeingCreatedException");
    append.write_all(b"part ").unwrap();
    drop(append);
    eventually("the part is kept", || ask(&cluster, "GET", "/log?op=OPEN").text() == "old part " && is_closed());
    assert_eq!(upload(&cluster, "POST", "/log?op=APPEND", b"new").status, 200);
}
