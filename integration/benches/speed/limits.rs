//! What the machine can do at best with a row's bytes: the same amount through its disk, its loopback or its memory.
//! For calls that wait for each other, it is as many round trips to a server that only echoes.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::fd::AsRawFd,
    path::Path,
    thread,
};

use futures_util::future::join_all;
use howdah_integration::seeded_bytes;
use rustix::fs::{Advice, fadvise};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    runtime,
};

use crate::rounds::{Amount, Comparison, Sample, median, timed};

const BUFFER_BYTES: usize = 1 << 20;
/// How much the plain writer lets pile up before it sends it on its way to the disk.
const WRITE_BACK_BUFFERS: usize = 8;
const ROUNDS: usize = 3;
/// About that of a stat.
const CALL_BYTES: usize = 128;

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    /// So many copies, written and synced.
    Disk(usize),
    ColdDisk,
    PageCache,
    Loopback,
}

impl Comparison {
    /// Adds the limit of a row that moves bytes.
    pub(crate) fn within(self, limit: Limit) -> Self {
        let Amount::Bytes(bytes) = self.amount else { unreachable!("only data has such a limit") };
        let name = match limit {
            Limit::Disk(_) => "the disk, synced",
            Limit::ColdDisk => "the disk",
            Limit::PageCache => "the page cache",
            Limit::Loopback => "loopback",
        };
        Self { limit: Some((name, median((0..ROUNDS).map(|_| limit.time(bytes).elapsed)))), ..self }
    }

    /// Adds the limit of a row that has one call in flight on each connection.
    pub(crate) fn within_round_trips(self, threads: usize, connections: usize) -> Self {
        let Amount::Operations(count) = self.amount else { unreachable!("only calls have such a limit") };
        let rounds = (0..ROUNDS).map(|_| time_echoes(threads, connections, count).elapsed);
        Self { limit: Some(("echoes on loopback", median(rounds))), ..self }
    }
}

impl Limit {
    pub(crate) fn time(self, bytes: usize) -> Sample {
        let (directory, buffers) = (tempfile::tempdir().unwrap(), bytes.div_ceil(BUFFER_BYTES));
        let path = directory.path().join("plain");
        match self {
            Self::Disk(copies) => timed(&[], || write_synced(&path, copies * buffers)).0,
            Self::ColdDisk | Self::PageCache => {
                write_synced(&path, buffers);
                if let Self::ColdDisk = self {
                    evict(&path);
                }
                timed(&[], || drain(File::open(&path).unwrap())).0
            }
            Self::Loopback => {
                let listener = TcpListener::bind("127.0.0.1:0").unwrap();
                let mut sender = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
                let (receiver, buffer) = (listener.accept().unwrap().0, seeded_bytes(1, BUFFER_BYTES));
                let send = move || (0..buffers).for_each(|_| sender.write_all(&buffer).unwrap());
                timed(&[], || thread::scope(|scope| (scope.spawn(send), drain(receiver)).1)).0
            }
        }
    }
}

fn time_echoes(threads: usize, connections: usize, count: usize) -> Sample {
    let server = runtime::Runtime::new().unwrap();
    let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    // Each buffer has room to spare, since a read that fills it is followed by one that finds nothing.
    server.spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut call = [0; 2 * CALL_BYTES];
                while let Ok(length @ 1..) = stream.read(&mut call).await {
                    stream.write_all(&call[..length]).await.unwrap();
                }
            });
        }
    });
    let call_repeatedly = async || {
        let (mut stream, mut echo) = (tokio::net::TcpStream::connect(address).await.unwrap(), [0; 2 * CALL_BYTES]);
        for _ in 0..count.div_ceil(connections) {
            stream.write_all(&[0; CALL_BYTES]).await.unwrap();
            assert_eq!(stream.read(&mut echo).await.unwrap(), CALL_BYTES);
        }
    };
    let client = || {
        let callers = (0..connections / threads).map(|_| call_repeatedly());
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(tokio::task::unconstrained(join_all(callers)));
    };
    timed(&[], || thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(client))))).0
}

/// As fast as a buffered writer can be: the disk works while the next buffers are copied.
fn write_synced(path: &Path, buffers: usize) {
    let (mut file, buffer) = (File::create(path).unwrap(), seeded_bytes(1, BUFFER_BYTES));
    for written in 1..=buffers {
        file.write_all(&buffer).unwrap();
        if written % WRITE_BACK_BUFFERS == 0 {
            // SAFETY: the call takes no pointers, and the descriptor is open.
            assert_eq!(unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) }, 0);
        }
    }
    file.sync_data().unwrap();
}

fn drain(mut source: impl Read) {
    let mut buffer = vec![0; BUFFER_BYTES];
    while source.read(&mut buffer).unwrap() > 0 {}
}

/// Takes the files at and beneath `path` out of the page cache, as far as they are on the disk.
pub(crate) fn evict(path: &Path) {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().for_each(|entry| evict(&entry.path())),
        Err(_) if path.is_file() => {
            File::open(path).iter().for_each(|file| fadvise(file, 0, None, Advice::DontNeed).unwrap())
        }
        Err(_) => {}
    }
}
