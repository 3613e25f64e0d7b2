//! One large file with one replica, written and read by one thread of each side's own client library.
//!
//! Both clients copy from and to a buffer of the same size, and both verify checksums. Reads find the page cache warm.

use std::{
    fs::{self, File},
    io::Write,
    os::fd::AsRawFd,
    path::Path,
};

use howdah_client::{CreateOptions, DfsPath};
use howdah_integration::{ApacheCluster, Cluster, Process, Site, block_on, eventually, seeded_bytes};

use crate::rounds::{Amount, Comparison, Sample, Scale, timed, timed_by};

const BUFFER_BYTES: usize = 1 << 20;
/// The whole buffers in a gigabyte.
const BUFFERS: usize = 1_000_000_000_usize.div_ceil(BUFFER_BYTES);
/// How much the plain writer lets pile up before it sends it on its way to the disk.
const WRITE_BACK_BUFFERS: usize = 8;
const PATH: &str = "/stream";

/// A file that repeats one buffer of noise.
pub(crate) struct Stream {
    buffer: Vec<u8>,
    buffers: usize,
}

pub(crate) fn write_beside_hdfs(scale: Scale) -> Comparison {
    let (stream, howdah, hdfs) = (Stream::new(scale), Cluster::start(), Hdfs::start());
    let on_hdfs = || {
        let sample = hdfs.run("write", &stream);
        stream.delete(&hdfs.cluster);
        sample
    };
    scale.rounds(2, 5).compare(stream.amount(), || stream.write_check_and_delete(&howdah), on_hdfs)
}

pub(crate) fn write_beside_disk(scale: Scale) -> Comparison {
    let (stream, howdah) = (Stream::new(scale), Cluster::start());
    scale.rounds(1, 5).compare(stream.amount(), || stream.write_check_and_delete(&howdah), || stream.on_disk(&howdah))
}

pub(crate) fn read(scale: Scale) -> Comparison {
    let (stream, howdah, hdfs) = (Stream::new(scale), Cluster::start(), Hdfs::start());
    stream.write(&howdah, 1);
    stream.check(&howdah);
    hdfs.run("write", &stream);
    let on_howdah = || timed(&howdah.servers(), || stream.read(&howdah, |_| {})).0;
    scale.rounds(5, 9).compare(stream.amount(), on_howdah, || hdfs.run("read", &stream))
}

/// HDFS, and a Java client that stays up between rounds.
struct Hdfs {
    client: Process,
    cluster: ApacheCluster,
}

impl Hdfs {
    fn start() -> Self {
        let cluster = ApacheCluster::builder().datanodes(3).setting("dfs.datanode.synconclose", true).start();
        Self { client: cluster.java("Streams", &[PATH, &BUFFER_BYTES.to_string()]).interactive().spawn(), cluster }
    }

    fn run(&self, verb: &str, stream: &Stream) -> Sample {
        timed_by(&self.client, &self.cluster.servers(), &format!("{verb} {}", stream.buffers))
    }
}

impl Stream {
    pub(crate) fn new(scale: Scale) -> Self {
        Self { buffer: seeded_bytes(1, BUFFER_BYTES), buffers: scale.of(BUFFERS) }
    }

    fn length_bytes(&self) -> usize {
        self.buffers * BUFFER_BYTES
    }

    pub(crate) fn amount(&self) -> Amount {
        Amount::Bytes(self.length_bytes())
    }

    fn write_check_and_delete(&self, howdah: &Cluster) -> Sample {
        let (sample, ()) = timed(&howdah.servers(), || self.write(howdah, 1));
        self.check(howdah);
        self.delete(howdah);
        sample
    }

    pub(crate) fn write(&self, howdah: &Cluster, replication: u16) {
        block_on(async {
            let options = CreateOptions { replication: Some(replication), ..Default::default() };
            let mut file = howdah.client().create(&path(), options).await.unwrap();
            for _ in 0..self.buffers {
                file.write_all(&self.buffer).await.unwrap();
            }
            file.close().await.unwrap();
        });
    }

    fn read(&self, howdah: &Cluster, inspect: impl Fn(&[u8]) + Sync) {
        let mut file = block_on(async { howdah.client().open(&path()).await.unwrap().into_blocking() });
        let mut buffer = vec![0; BUFFER_BYTES];
        for _ in 0..self.buffers {
            std::io::Read::read_exact(&mut file, &mut buffer).unwrap();
            inspect(&buffer);
        }
    }

    pub(crate) fn check(&self, howdah: &Cluster) {
        self.read(howdah, |buffer| assert!(buffer == self.buffer, "the file came back changed"));
    }

    /// Both sides free blocks in the background. Waiting for that keeps it out of the next round.
    fn delete(&self, site: &dyn Site) {
        let client = site.client();
        assert_eq!(block_on(client.stat(&path())).unwrap().length_bytes, self.length_bytes() as u64);
        let at_most_bytes = stored_bytes(site.storage_dir()) - self.length_bytes() as u64;
        assert!(block_on(client.delete(&path(), false)).unwrap());
        eventually("the blocks are freed", || stored_bytes(site.storage_dir()) <= at_most_bytes + BUFFER_BYTES as u64);
    }

    /// Times a plain file of the same bytes, on the cluster's disk.
    pub(crate) fn on_disk(&self, howdah: &Cluster) -> Sample {
        let path = howdah.local_dir().join("stream");
        let (sample, ()) = timed(&[], || self.write_local_file(&path));
        fs::remove_file(path).unwrap();
        sample
    }

    /// As fast as a buffered writer can be: the disk works while the next buffers are copied.
    fn write_local_file(&self, path: &Path) {
        let mut file = File::create(path).unwrap();
        for written in 1..=self.buffers {
            file.write_all(&self.buffer).unwrap();
            if written % WRITE_BACK_BUFFERS == 0 {
                // SAFETY: the call takes no pointers, and the descriptor is open.
                assert_eq!(unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) }, 0);
            }
        }
        file.sync_data().unwrap();
    }
}

fn path() -> DfsPath {
    DfsPath::new(PATH).unwrap()
}

/// The lengths of the files beneath `path`, which may vanish meanwhile.
fn stored_bytes(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| stored_bytes(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
