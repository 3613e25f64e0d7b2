//! What a DataNode decides: whom it obeys, and what may happen to a replica. No I/O happens here, so the simulator runs
//! these same decisions over a disk of its own.
//!
//! A restart keeps the [`Allegiance`] that was last stored, and each replica as [`Held::after_restart`] says. It
//! forgets the [`Fences`].

mod allegiance;
mod replica;

pub use self::{
    allegiance::{Allegiance, Distrust},
    replica::{Block, Fences, Held, Recovery, Refusal, Sealing, check_creation, check_replacement, recency},
};
