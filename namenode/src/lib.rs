//! The NameNode: namespace, blocks, leases, placement, journal and checkpoints.
