//! An async HDFS client.
