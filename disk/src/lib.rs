//! Crash-safe file operations and the lock on a server's directory.
