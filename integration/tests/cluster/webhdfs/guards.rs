//! Who may use WebHDFS, and as whom.

use howdah_integration::{Cluster, Site, Stranger};

use super::{answer, ask, curl, upload, url, with_options};

#[test]
fn another_sites_page_can_neither_read_nor_write() {
    let cluster = Cluster::start();
    upload(&cluster, "PUT", "/f?op=CREATE", b"kept");
    let requests =
        [("GET", "/f?op=OPEN&data=true"), ("GET", "/f?op=GETFILESTATUS"), ("POST", "/f?op=TRUNCATE&newlength=0")];
    for headers in [
        &["-H", "Origin: http://other.example"][..],
        &["-H", "Host: rebound.example"],
        &["-H", "Sec-Fetch-Site: cross-site"],
        &["-H", "Sec-Fetch-Site: same-site"],
        &["-H", "Referer: http://other.example/page"],
        &["-H", "User-Agent: Mozilla/5.0", "-H", "Accept-Language: en"],
    ] {
        for (method, request) in requests {
            assert_eq!(
                answer(curl(method, &url(&cluster, request)).args(headers)).status,
                403,
                "{request} {headers:?}"
            );
        }
    }
    let typed = curl("GET", &url(&cluster, "/f?op=OPEN")).args(["--location", "-H", "Sec-Fetch-Site: none"]);
    assert_eq!(answer(typed).text(), "kept");
}

#[test]
fn a_stored_page_is_only_ever_a_download() {
    let cluster = Cluster::start();
    upload(&cluster, "PUT", "/page.html?op=CREATE", b"<script>alert(1)</script>");
    let response = answer(curl("GET", &url(&cluster, "/page.html?op=OPEN&data=true")).arg("--include")).text();
    for header in [
        "content-type: application/octet-stream",
        "content-disposition: attachment",
        "content-security-policy: sandbox",
        "x-content-type-options: nosniff",
        "cross-origin-resource-policy: same-origin",
    ] {
        assert!(response.contains(header), "{header}: {response}");
    }
    assert!(!response.contains("access-control-allow"), "{response}");
}

#[test]
fn a_request_without_a_name_has_no_privileges() {
    let cluster = Cluster::start();
    let nameless = answer(curl("PUT", &format!("http://{}/webhdfs/v1/d?op=MKDIRS", cluster.web_address())));
    assert_eq!(nameless.refusal(), "403 AccessControlException");
    assert!(nameless.text().contains("user=dr.who"), "{}", nameless.text());
    assert_eq!(ask(&cluster, "GET", "?op=GETHOMEDIRECTORY&doas=ada").json()["Path"], "/user/ada");
}

#[test]
fn a_stranger_gets_in_only_when_admitted_and_never_to_the_clusters_own_files() {
    let stranger = Stranger::find();
    let send = |cluster: &Cluster, method, request| {
        answer(with_options(stranger.command("curl"), method, &url(cluster, request)))
    };
    assert_eq!(send(&Cluster::start(), "GET", "/?op=LISTSTATUS").status, 403);

    let open = Cluster::builder().arguments(&["--open-to-anyone", "files"]).start();
    assert_eq!(ask(&open, "GET", "/.reserved/system?op=LISTSTATUS").status, 200);
    assert_eq!(send(&open, "PUT", "/d?op=MKDIRS").status, 200);
    for (method, request) in [
        ("GET", "/.reserved/system?op=LISTSTATUS"),
        ("PUT", "/.reserved/system/job?op=CREATE&data=true"),
        ("PUT", "/d?op=RENAME&destination=/.reserved/system/d&renameoptions=NONE"),
    ] {
        assert_eq!(send(&open, method, request).refusal(), "403 AccessControlException", "{request}");
    }
}
