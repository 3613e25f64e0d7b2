//! HDFS and MapReduce in one small program.
