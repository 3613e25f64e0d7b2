//! A worker's own settings. Those of a job come with the job.

use howdah_mrjob::engine::MEMORY_KEY;

howdah_wire::settings! {
    /// Its slots; by default one for each core. With 0 it runs no tasks
    SLOTS = "yarn.nodemanager.resource.cpu-vcores";
    /// What it and its jobs' own executables sort, merge and keep in memory; by default 256m a slot. The rest goes to its
    /// DataNode's disk
    MEMORY = MEMORY_KEY;
    /// Where tasks' directories go; by default in the DataNode's
    LOCAL_DIRECTORY = "yarn.nodemanager.local-dirs";
    /// Where it serves map output. 0 is any free port
    SHUFFLE_PORT = "mapreduce.shuffle.port" or "0";
    /// The account that tasks run under; also `--task-user`
    TASK_USER = "howdah.worker.task-user";
}
