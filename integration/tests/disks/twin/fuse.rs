//! As much of the kernel's FUSE protocol as a server's directory needs. The layouts are those of `linux/fuse.h`.
//!
//! Files are opened for direct I/O, so each `write` and each `fsync` of a program arrives as one request, whatever
//! library makes it, and the kernel keeps no data of its own.

use std::{
    fs::File,
    io::{Read, Write},
};

use bytes::{Buf, BufMut};
use rustix::{
    fs::{FileType, RenameFlags},
    io::Errno,
    process::{getegid, geteuid},
};

use super::{
    disk::{Inode, Node},
    mount::Machine,
};

const VERSION: [u32; 2] = [7, 31];
const WRITE_BYTES_MAX: usize = 1 << 20;
const PAGE_BYTES: usize = 4_096;
/// Nothing changes behind the kernel's back.
const CACHE_SECONDS: u64 = 3_600;
/// In pages. The disk never fills by itself.
const CAPACITY: u64 = 1 << 24;

const LOOKUP: u32 = 1;
const FORGET: u32 = 2;
const GETATTR: u32 = 3;
const SETATTR: u32 = 4;
const MKDIR: u32 = 9;
const UNLINK: u32 = 10;
const RMDIR: u32 = 11;
const RENAME: u32 = 12;
const OPEN: u32 = 14;
const READ: u32 = 15;
const WRITE: u32 = 16;
const STATFS: u32 = 17;
const RELEASE: u32 = 18;
const FSYNC: u32 = 20;
const INIT: u32 = 26;
const OPENDIR: u32 = 27;
const READDIR: u32 = 28;
const RELEASEDIR: u32 = 29;
const FSYNCDIR: u32 = 30;
const CREATE: u32 = 35;
const INTERRUPT: u32 = 36;
const BATCH_FORGET: u32 = 42;
const RENAME2: u32 = 45;

const INIT_BIG_WRITES: u32 = 1 << 5;
const INIT_MAX_PAGES: u32 = 1 << 22;
const SETATTR_SIZE: u32 = 1 << 3;
const OPEN_DIRECT_IO: u32 = 1;
const OPEN_KEEP_CACHE: u32 = 2;

/// Has `answer` serve each request, until the file system is unmounted.
pub(super) fn serve(mut device: File, mut answer: impl FnMut(Request<'_>) -> Result<Vec<u8>, Errno>) {
    let mut buffer = vec![0; WRITE_BYTES_MAX + PAGE_BYTES];
    loop {
        let mut bytes = match device.read(&mut buffer) {
            Ok(length) => &buffer[..length],
            Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::INTR | Errno::NOENT)) => continue,
            Err(_) => return,
        };
        let (_length, code, id, inode) =
            (bytes.get_u32_ne(), bytes.get_u32_ne(), bytes.get_u64_ne(), bytes.get_u64_ne());
        if matches!(code, FORGET | BATCH_FORGET | INTERRUPT) {
            continue;
        }
        let (error, body) = match answer(Request { code, inode: inode as Inode, body: &bytes[16..] }) {
            Ok(body) => (0, body),
            Err(error) => (-error.raw_os_error(), Vec::new()),
        };
        let length = 16 + body.len() as u32;
        // Fails if the caller has died meanwhile.
        let _ = device.write(&[&length.to_ne_bytes()[..], &error.to_ne_bytes(), &id.to_ne_bytes(), &body].concat());
    }
}

pub(super) struct Request<'a> {
    code: u32,
    inode: Inode,
    body: &'a [u8],
}

impl Request<'_> {
    pub(super) fn run(self, machine: &mut Machine) -> Result<Vec<u8>, Errno> {
        let Self { code, inode, body } = self;
        let word = |at: usize| (&body[at..]).get_u32_ne();
        let long = |at: usize| (&body[at..]).get_u64_ne() as usize;
        let names = |at: usize| body[at..].split(|&byte| byte == 0).map(|name| str::from_utf8(name).unwrap());
        let name = |at| names(at).next().unwrap();
        let mut reply = Vec::new();
        match code {
            INIT => {
                let (flags, pages) = (INIT_BIG_WRITES | INIT_MAX_PAGES, WRITE_BYTES_MAX / PAGE_BYTES);
                put_words(&mut reply, &[VERSION[0], VERSION[1], word(8), flags, 0, WRITE_BYTES_MAX as u32, 1]);
                reply.put_u16_ne(pages as u16);
                reply.put_bytes(0, 34);
            }
            STATFS => {
                put_longs(&mut reply, &[CAPACITY; 5]);
                put_words(&mut reply, &[PAGE_BYTES as u32, 255, PAGE_BYTES as u32, 0, 0, 0, 0, 0, 0, 0]);
            }
            LOOKUP => put_entry(&mut reply, machine, machine.child(inode, name(0))?),
            GETATTR | SETATTR => {
                if code == SETATTR && word(0) & SETATTR_SIZE != 0 {
                    machine.resize(inode, long(16))?;
                }
                put_longs(&mut reply, &[CACHE_SECONDS, 0]);
                put_attributes(&mut reply, machine, inode);
            }
            MKDIR => {
                let made = machine.create(inode, name(8), Node::Directory(Default::default()))?;
                put_entry(&mut reply, machine, made);
            }
            CREATE => {
                let made = machine.create(inode, name(16), Node::File(Default::default()))?;
                put_entry(&mut reply, machine, made);
                put_handle(&mut reply, 0, OPEN_DIRECT_IO);
            }
            UNLINK | RMDIR => machine.remove(inode, name(0))?,
            // The kernel itself sees to "no replace".
            RENAME2 if word(8) != RenameFlags::NOREPLACE.bits() => return Err(Errno::INVAL),
            RENAME | RENAME2 => {
                let mut names = names(if code == RENAME { 8 } else { 16 });
                machine.rename((inode, names.next().unwrap()), (long(0), names.next().unwrap()))?;
            }
            OPEN => {
                put_handle(&mut reply, 0, if machine.is_in_kernel(inode) { OPEN_KEEP_CACHE } else { OPEN_DIRECT_IO })
            }
            READ => {
                let Node::File(file) = machine.disk.node(inode) else { return Err(Errno::ISDIR) };
                let rest = file.cached.get(long(8)..).unwrap_or_default();
                reply.put_slice(&rest[..rest.len().min(word(16) as usize)]);
            }
            WRITE => {
                machine.write(inode, long(8), &body[40..])?;
                if word(32) & libc::O_DSYNC.cast_unsigned() != 0 {
                    machine.sync(inode)?;
                }
                put_words(&mut reply, &[word(16), 0]);
            }
            FSYNC | FSYNCDIR => machine.sync(inode)?,
            OPENDIR => put_handle(&mut reply, machine.open_listing(inode), 0),
            READDIR => {
                for (place, (name, child)) in machine.listings[long(0)].iter().enumerate().skip(long(8)) {
                    if reply.len() + (24 + name.len()).next_multiple_of(8) > word(16) as usize {
                        break;
                    }
                    put_longs(&mut reply, &[*child as u64, place as u64 + 1]);
                    put_words(&mut reply, &[name.len() as u32, file_type(machine.disk.node(*child)) >> 12]);
                    reply.put_slice(name.as_bytes());
                    reply.resize(reply.len().next_multiple_of(8), 0);
                }
            }
            RELEASE | RELEASEDIR => {}
            _ => return Err(Errno::NOSYS),
        }
        Ok(reply)
    }
}

fn put_words(reply: &mut Vec<u8>, words: &[u32]) {
    words.iter().for_each(|&word| reply.put_u32_ne(word));
}

fn put_longs(reply: &mut Vec<u8>, longs: &[u64]) {
    longs.iter().for_each(|&long| reply.put_u64_ne(long));
}

fn put_handle(reply: &mut Vec<u8>, handle: usize, flags: u32) {
    put_longs(reply, &[handle as u64]);
    put_words(reply, &[flags, 0]);
}

fn put_entry(reply: &mut Vec<u8>, machine: &Machine, inode: Inode) {
    put_longs(reply, &[inode as u64, 0, CACHE_SECONDS, CACHE_SECONDS, 0]);
    put_attributes(reply, machine, inode);
}

fn put_attributes(reply: &mut Vec<u8>, machine: &Machine, inode: Inode) {
    let node = machine.disk.node(inode);
    let (size, mode) = if let Node::File(file) = node { (file.cached.len() as u64, 0o600) } else { (0, 0o700) };
    put_longs(reply, &[inode as u64, size, size.div_ceil(512), 0, 0, 0]);
    let (mode, user, group) = (file_type(node) | mode, geteuid().as_raw(), getegid().as_raw());
    put_words(reply, &[0, 0, 0, mode, 1, user, group, 0, PAGE_BYTES as u32, 0]);
}

fn file_type(node: &Node) -> u32 {
    if matches!(node, Node::File(_)) { FileType::RegularFile } else { FileType::Directory }.as_raw_mode()
}
