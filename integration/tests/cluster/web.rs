//! The web view, as a browser sees it: by following its links.

use futures_util::future::try_join_all;
use howdah_client::{CreateOptions, DfsPath};
use howdah_integration::{Cluster, HARD_NAMES, Site, Stranger, assert_same_bytes, seeded_bytes};
use reqwest::{Response, StatusCode};

use crate::client::{blocks_of, flip, path, store};

const MIB: usize = 1 << 20;

async fn get_with(cluster: &Cluster, link: &str, headers: &[(&str, &str)]) -> Response {
    let request = reqwest::Client::builder().no_proxy().build().unwrap().get(url(cluster, link));
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().await.unwrap()
}

async fn get(cluster: &Cluster, link: &str) -> Response {
    get_with(cluster, link, &[]).await
}

fn url(cluster: &Cluster, link: &str) -> String {
    format!("http://{}{link}", cluster.web_address())
}

async fn page(cluster: &Cluster, link: &str) -> String {
    let response = get(cluster, link).await;
    assert_eq!(response.status(), StatusCode::OK, "{link}");
    response.text().await.unwrap()
}

/// The targets of the page's links and loads that start with `prefix`, in order.
fn links<'a>(html: &'a str, prefix: &str) -> Vec<&'a str> {
    let values = [" href=\"", " src=\""].into_iter().flat_map(|attribute| html.split(attribute).skip(1));
    values.filter_map(|rest| rest.split('"').next()).filter(|link| link.starts_with(prefix)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_overview_shows_health_and_nodes_and_loads_nothing_from_outside() {
    let cluster = Cluster::start();
    let response = get(&cluster, "/").await;
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe") && !policy.contains("script"));
    let html = response.text().await.unwrap();
    assert!(html.contains("Healthy"));
    for node in cluster.status().datanodes {
        assert!(html.contains(&node.info.unwrap().id.transfer_address()));
    }
    for link in links(&html, "") {
        assert!(link.starts_with('/') && !link.starts_with("//"), "{link}");
        page(&cluster, link).await;
    }

    let empty = Cluster::builder().separate_roles().datanodes(0).start();
    assert!(page(&empty, "/").await.contains("Not taking writes"));
}

#[tokio::test(flavor = "multi_thread")]
async fn hard_names_stay_text_and_their_links_lead_to_them() {
    let odd = ["a?b=c&d", "a\\b", "%2e%2e"];
    let hostile = ["<script>alert(1)<", "\"onclick=\"x", "'><img src=x>", "two\r\nlines", "&lt;", " ", "{{ x }}", "\0"];
    let cluster = Cluster::start();
    let client = cluster.client();
    let mut names = [&HARD_NAMES[..], &odd[..], &hostile[..]].concat();
    for name in &names {
        client.write(&path(&format!("/names/{name}/{name}")), name.as_bytes()).await.unwrap();
    }

    let mut downloaded = Vec::new();
    let listing = page(&cluster, "/files/names").await;
    assert!(listing.contains("größe表.txt") && listing.contains(r"two\r\nlines"));
    for directory_link in links(&listing, "/files/names/") {
        let directory = page(&cluster, directory_link).await;
        let file = page(&cluster, links(&directory, &format!("{directory_link}/"))[0]).await;
        assert!(links(&file, "").contains(&directory_link), "no breadcrumb leads to {directory_link}");
        let missing = get(&cluster, &format!("{directory_link}/none")).await;
        assert_eq!(missing.status(), StatusCode::NOT_FOUND);
        for html in [&listing, &directory, &file, &missing.text().await.unwrap()] {
            assert!(
                ["<script", "\"onclick", "<img src=x", ">&lt;<", "\r", "\0"].iter().all(|raw| !html.contains(raw)),
                "{html}"
            );
        }
        downloaded.push(page(&cluster, links(&file, "/download/")[0]).await);
    }
    names.sort_unstable();
    downloaded.sort_unstable();
    assert_eq!(downloaded, names);

    for link in ["/files/a:b", "/files/%FF", "/files/names?block=x", "/download/names"] {
        assert_eq!(get(&cluster, link).await.status(), StatusCode::BAD_REQUEST, "{link}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_pages_of_a_large_directory_show_each_entry_once() {
    let cluster = Cluster::start();
    let client = cluster.client();
    let entries: Vec<DfsPath> = (0..1_201).map(|number| path(&format!("/large/{number:04} &+#"))).collect();
    try_join_all(entries.iter().map(|entry| client.mkdirs(entry))).await.unwrap();

    let (mut shown, mut next, mut html) = (Vec::new(), Some("/files/large".to_owned()), String::new());
    while let Some(link) = next {
        html = page(&cluster, &link).await;
        shown.extend(links(&html, "/files/large/").into_iter().map(str::to_owned));
        next = links(&html, "/files/large?after=").first().map(|&link| link.to_owned());
    }
    assert_eq!(shown, Vec::from_iter((0..1_201).map(|number| format!("/files/large/{number:04}%20%26%2B%23"))));
    assert!(html.contains("1,201–1,201 of 1,201"));
    for name_or_start in ["0700+%26%2B%23", "07"] {
        assert!(page(&cluster, &format!("/files/large?from={name_or_start}")).await.contains("701–900 of 1,201"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_shows_its_blocks_and_downloads_as_inert_bytes() {
    let cluster = Cluster::start();
    let (client, file) = (cluster.client(), path("/page.html"));
    let data = [b"<html><script>alert(1)</script>".to_vec(), seeded_bytes(1, 2 * MIB)].concat();
    store(&client, &file, blocks_of(MIB), &data).await;

    let html = page(&cluster, "/files/page.html").await;
    assert!(html.contains("3 blocks"));
    assert_eq!(links(&html, "/#node-").len(), 9);
    for block in client.block_locations(&file).await.unwrap() {
        assert!(html.contains(&format!(">{}<", block.id)));
    }

    let response = get(&cluster, "/download/page.html").await;
    let header = |name: &str| response.headers()[name].to_str().unwrap();
    assert_eq!((header("content-type"), header("x-content-type-options")), ("application/octet-stream", "nosniff"));
    assert!(header("content-disposition").starts_with("attachment; filename=\"page.html\""));
    assert!(header("content-security-policy").starts_with("sandbox"));
    assert_same_bytes(&response.bytes().await.unwrap(), &data, "the download");

    client.write(&file, b"").await.unwrap();
    assert!(page(&cluster, "/files/page.html?block=7").await.contains("This file is empty"));
    assert_eq!(page(&cluster, "/download/page.html").await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_file_never_downloads_as_a_whole_one() {
    let cluster = Cluster::builder().datanodes(1).start();
    let data = seeded_bytes(2, 3 * MIB);
    store(&cluster.client(), &path("/file"), CreateOptions::default(), &data).await;
    flip(&cluster, 1, &data, 2 * MIB);
    assert!(get(&cluster, "/download/file").await.bytes().await.is_err());
    assert!(page(&cluster, "/files/file").await.contains("Damaged"));
    assert!(page(&cluster, "/").await.contains("Some data cannot be read"));

    flip(&cluster, 1, &data, 0);
    let response = get(&cluster, "/download/file").await;
    assert_eq!(response.status(), StatusCode::BAD_GATEWAY);
    assert!(response.text().await.unwrap().contains("checksum error"));
}

#[tokio::test(flavor = "multi_thread")]
async fn another_host_or_origin_is_refused() {
    let cluster = Cluster::start();
    cluster.client().write(&path("/secret"), b"classified").await.unwrap();
    for link in ["/", "/files/", "/download/secret"] {
        for header in [("Host", "rebound.example"), ("Origin", "http://other.example"), ("Origin", "null")] {
            assert_eq!(get_with(&cluster, link, &[header]).await.status(), StatusCode::FORBIDDEN, "{link} {header:?}");
        }
        assert_eq!(get_with(&cluster, link, &[("Origin", &url(&cluster, ""))]).await.status(), StatusCode::OK);
    }
    // Another site may link to a page, but not start a download.
    let linked = [("Sec-Fetch-Site", "cross-site")];
    assert_eq!(get_with(&cluster, "/files/", &linked).await.status(), StatusCode::OK);
    assert_eq!(get_with(&cluster, "/download/secret", &linked).await.status(), StatusCode::FORBIDDEN);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_admitted_stranger_has_no_privileges() {
    let cluster = Cluster::builder().arguments(&["--open-to-anyone", "files"]).start();
    let client = cluster.client();
    client.write(&path("/public"), b"for all").await.unwrap();
    store(&client, &path("/private"), CreateOptions { mode: Some(0o600), ..CreateOptions::default() }, b"mine").await;
    assert_eq!(page(&cluster, "/download/private").await, "mine");

    let stranger = Stranger::find();
    let status = |link: &str| {
        let curl = stranger.command("curl").args(["-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}"]);
        curl.arg(url(&cluster, link)).succeeds().text().to_string()
    };
    let claim = format!("/download/private?user.name={}", client.user());
    assert_eq!(["/", "/files/", "/download/public"].map(status), ["200"; 3]);
    assert_eq!(["/download/private", &claim, "/files/.reserved/system"].map(status), ["403"; 3]);
}
