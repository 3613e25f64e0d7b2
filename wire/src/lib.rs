//! Hadoop's wire protocols: RPC, messages, packets, checksums, exceptions, paths and settings.
