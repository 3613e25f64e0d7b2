//! `fsck -move`: copies what is left of a file to `/lost+found/<its path>/0`, `1`…, one for each run of readable blocks.
//!
//! The file itself stays. A directory that is there already is left alone, and one whose copy fails is removed.

use howdah_client::{Client, CreateOptions, DfsPath, FileHealth, Result};

const LOST_AND_FOUND: &str = "/lost+found";
/// The remains must not be open to more users than the file was, whose directories may have kept others out.
const PRIVATE: u16 = 0o700;
const BUFFER_BYTES: u64 = 1 << 20;

pub(super) async fn copy_remains(client: &Client, file: &FileHealth) -> Result<()> {
    let directory = DfsPath::new(format!("{LOST_AND_FOUND}{}", file.path))?;
    if file.path.starts_with(&format!("{LOST_AND_FOUND}/")) || client.try_stat(&directory).await?.is_some() {
        return Ok(());
    }
    client.mkdirs_with_mode(&directory, PRIVATE).await?;
    let copied = copy_runs(client, file, &directory).await;
    if copied.is_err() {
        client.delete(&directory, true).await?;
    }
    copied
}

async fn copy_runs(client: &Client, file: &FileHealth, directory: &DfsPath) -> Result<()> {
    let reader = client.open(&DfsPath::of_inode(file.id)).await?;
    let (mut buffer, mut end, mut number) = (vec![0; BUFFER_BYTES as usize], 0, 0);
    for run in file.blocks.chunk_by(|one, next| one.is_missing == next.is_missing) {
        let start = end;
        end += run.iter().map(|block| block.length_bytes).sum::<u64>();
        if run[0].is_missing {
            continue;
        }
        let mut writer = client.create(&directory.child(&number.to_string())?, CreateOptions::default()).await?;
        for position in (start..end).step_by(BUFFER_BYTES as usize) {
            let piece = &mut buffer[..(end - position).min(BUFFER_BYTES) as usize];
            let count = reader.read_at(position, piece).await?;
            writer.write_all(&piece[..count]).await?;
        }
        writer.close().await?;
        number += 1;
    }
    Ok(())
}
