//! Real DataNodes on loopback, between a scripted NameNode and a peer that speaks the protocol packet by packet.

mod link;
mod namenode;
mod peer;
mod reads;
mod repair;
mod rig;
mod small_blocks;
mod upkeep;
mod writes;
