//! MapReduce: the job API, the sort engine, built-in jobs and submission.
