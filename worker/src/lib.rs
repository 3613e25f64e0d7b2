//! Runs a job's tasks beside a DataNode and serves their output.
