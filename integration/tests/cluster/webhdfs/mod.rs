//! WebHDFS, through curl and Python's clients, and beside Apache's.

mod guards;
mod operations;
mod transfers;

use howdah_integration::{Command, Site, superuser};
use serde_json::Value;

/// Where the superuser sends a request such as `/a?op=OPEN`.
fn url(site: &dyn Site, request: &str) -> String {
    format!("http://{}/webhdfs/v1{request}&user.name={}", site.web_address(), superuser())
}

struct Answer {
    status: u16,
    body: Vec<u8>,
}

impl Answer {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The status, and the short name of the exception.
    #[track_caller]
    fn refusal(&self) -> String {
        format!("{} {}", self.status, self.json()["RemoteException"]["exception"].as_str().unwrap_or("none"))
    }
}

fn curl(method: &str, url: &str) -> Command {
    with_options(Command::new("curl"), method, url)
}

fn with_options(curl: Command, method: &str, url: &str) -> Command {
    curl.args([
        "--silent",
        "--show-error",
        "--globoff",
        "--noproxy",
        "*",
        "--write-out",
        "%{http_code}",
        "-X",
        method,
        url,
    ])
}

#[track_caller]
fn answer(curl: Command) -> Answer {
    let mut body = curl.succeeds().stdout;
    let status = String::from_utf8(body.split_off(body.len() - 3)).unwrap().parse().unwrap();
    Answer { status, body }
}

/// Sends a request, and follows its redirect.
#[track_caller]
fn ask(site: &dyn Site, method: &str, request: &str) -> Answer {
    answer(curl(method, &url(site, request)).arg("--location"))
}

/// The URL of a request's second step.
#[track_caller]
fn location(method: &str, url: &str) -> String {
    answer(curl(method, &format!("{url}&noredirect=true"))).json()["Location"].as_str().unwrap().to_owned()
}

/// Sends `data` in chunks, as both steps of a `CREATE` or an `APPEND`.
#[track_caller]
fn upload(site: &dyn Site, method: &str, request: &str, data: &[u8]) -> Answer {
    answer(curl(method, &location(method, &url(site, request))).args(["--upload-file", "-"]).stdin(data))
}
