//! The DataNode: replica store, write pipeline and reads.
