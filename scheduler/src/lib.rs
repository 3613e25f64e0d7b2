//! The job scheduler, which answers YARN's client protocol.
