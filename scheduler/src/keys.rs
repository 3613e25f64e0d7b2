//! The scheduler's own settings. Those of a job come with the job.

howdah_wire::settings! {
    /// The silence after which a worker is lost
    WORKER_EXPIRY = "yarn.nm.liveness-monitor.expiry-interval-ms" or "10s" in "ms";
    /// How long an idle worker waits before it takes a map from its rack
    LOCALITY_WAIT = "howdah.scheduler.locality-wait" or "2s" in "ms";
    /// How long a job's history is kept
    HISTORY_AGE_MAX = "mapreduce.jobhistory.max-age-ms" or "7d" in "ms";
    /// For how many jobs
    HISTORY_JOBS_MAX = "yarn.resourcemanager.max-completed-applications" or "1000";
}
