//! Starts a cluster of its own, and stores a file in it.

use std::process::Command;

use howdah_client::{Client, Settings};
use tempfile::TempDir;

struct Howdah(TempDir);

impl Howdah {
    fn start() -> Self {
        let howdah = Self(TempDir::new().unwrap());
        howdah.run(&["up", "--detach", "--free-ports"]);
        howdah
    }

    fn client(&self) -> Client {
        Client::new(&Settings::from_directory(&self.0.path().join("conf")).unwrap()).unwrap()
    }

    fn run(&self, arguments: &[&str]) {
        assert!(Command::new("howdah").args(arguments).arg("--dir").arg(self.0.path()).status().unwrap().success());
    }
}

impl Drop for Howdah {
    fn drop(&mut self) {
        self.run(&["down"]);
    }
}

#[tokio::main]
async fn main() -> howdah_client::Result<()> {
    let howdah = Howdah::start();
    let client = howdah.client();
    let path = client.resolve("greeting")?;
    client.write(&path, b"hello").await?;
    assert_eq!(client.read(&path).await?, b"hello");
    Ok(())
}
