//! A worker's settings for Java. Those of a job come with the job.

howdah_wire::settings! {
    /// Hadoop's jars; also `--hadoop-classpath`
    HADOOP_CLASS_PATH = "howdah.worker.hadoop-classpath";
    /// How long a JVM waits for work. The default is long enough to read a job's output, change a line and run it again
    IDLE_TIME = "howdah.worker.java.idle-time" or "10m" in "s";
}
