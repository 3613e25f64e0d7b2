//! Messages, generated from `proto/*.proto`, with one module for each file.
//!
//! A `required` field that a peer leaves out decodes as its default value, so handlers validate what they read.

include!(concat!(env!("OUT_DIR"), "/proto.rs"));

/// The definitions as an encoded `FileDescriptorSet`, for comparison with Hadoop's own.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

impl hdfs::DatanodeId {
    /// The `ip:port` at which the node transfers blocks. Hadoop also uses it as the node's name.
    pub fn transfer_address(&self) -> String {
        format!("{}:{}", self.ip_address, self.transfer_port)
    }
}
