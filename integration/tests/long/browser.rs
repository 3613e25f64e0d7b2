//! What a page on another site can make a real browser do to WebHDFS: nothing.

use std::{fs, io::Write, net::TcpListener, thread};

use howdah_integration::{Cluster, Command, Site, block_on, superuser};

/// Tries each way that a page has to send a request, and lists the attempts that have ended.
const FOREIGN_PAGE: &str = r#"<!doctype html><meta name="referrer" content="no-referrer"><body><script>
const url = request => `TARGET/webhdfs/v1${request}&user.name=USER`;
const note = text => document.body.append(`[${text}]`);
const load = (tag, properties) => new Promise(ended =>
  document.body.append(Object.assign(document.createElement(tag), properties, {onload: ended, onerror: ended})));
(async () => {
  for (const [method, request, mode] of [
    ["POST", "/f?op=TRUNCATE&newlength=0", "no-cors"], ["POST", "/f?op=APPEND&data=true", "no-cors"],
    ["PUT", "/d?op=MKDIRS", "cors"], ["DELETE", "/f?op=DELETE", "cors"], ["GET", "/f?op=OPEN", "cors"],
  ]) {
    await fetch(url(request), {method, mode, body: method == "POST" ? "more" : undefined})
      .then(answer => answer.text()).then(note, () => {});
  }
  await load("script", {src: url("/f?op=OPEN&data=true")});
  note("all " + "tried");
})();
</script>"#;

/// Sends its visitor to the cluster with a form.
const FOREIGN_FORM: &str = r#"<!doctype html><meta name="referrer" content="no-referrer">
<form method="POST" action="TARGET/webhdfs/v1/f?op=TRUNCATE&newlength=1&user.name=USER"></form>
<script>document.forms[0].submit()</script>"#;

/// Nothing but these three addresses leads anywhere.
const NAMES: &str =
    "--host-resolver-rules=MAP namenode 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost";

/// The document at `url`, once its scripts have run.
fn visit(cluster: &Cluster, url: &str) -> String {
    let profile = cluster.local_dir().join("profile");
    let quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"];
    let browser = Command::new("chromium").args(["--headless", "--disable-gpu", "--disable-quic"]).args(quiet);
    let page = browser
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .args(["--no-proxy-server", NAMES])
        .arg(format!("--user-data-dir={}", profile.display()))
        .args(["--virtual-time-budget=20000", "--dump-dom", url])
        .succeeds();
    fs::remove_dir_all(profile).ok();
    page.text().to_owned()
}

/// Serves one page to one visitor, and returns its address.
fn publish(page: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut visitor, _) = listener.accept().unwrap();
        write!(visitor, "HTTP/1.0 200 OK\r\ncontent-type: text/html\r\ncontent-length: {}\r\n\r\n{page}", page.len())
            .and_then(|()| std::io::copy(&mut visitor, &mut std::io::sink()))
    });
    url
}

/// A browser tells a loopback address which site asks, and does not tell a host with a name.
#[test]
fn a_foreign_page_neither_reads_nor_changes_a_file() {
    let (cluster, content) = (Cluster::start(), "note('sec' + 'ret') // confidential");
    cluster.dfs(&["-put", "-", "/f"]).stdin(content).succeeds();
    for address in [cluster.web_address(), cluster.web_address().replace("localhost", "namenode")] {
        assert!(visit(&cluster, &format!("http://{address}/files/")).contains("/files/f"), "{address} is out of reach");

        let aim = |page: &str| page.replace("TARGET", &format!("http://{address}")).replace("USER", &superuser());
        let answer = visit(&cluster, &publish(aim(FOREIGN_FORM)));
        assert!(answer.contains("another Origin"), "{answer}");
        let seen = visit(&cluster, &publish(aim(FOREIGN_PAGE)));
        assert!(seen.contains("[all tried]") && !seen.contains("secret") && !seen.contains("confidential"), "{seen}");
        assert_eq!(cluster.dfs(&["-cat", "/f"]).succeeds().text(), content);
        assert!(block_on(cluster.client().try_stat(&"/d".parse().unwrap())).unwrap().is_none());
    }
}
