//! Hadoop's storage policies. They are kept and inherited, and with one tier of storage they move nothing.

use howdah_wire::{
    Exception, Kind,
    proto::hdfs::StorageType::{self, *},
};

pub(crate) struct Policy {
    pub(crate) id: u8,
    pub(crate) name: &'static str,
    /// The media that it wants, and what it falls back on at creation and at replication.
    pub(crate) media: [&'static [StorageType]; 3],
}

/// Stands for no policy of an inode's own.
pub(crate) const UNSET: u8 = 0;
const HOT: u8 = 7;
/// The only policy that cannot be given to a file that exists.
pub(super) const LAZY_PERSIST: u8 = 15;

pub(crate) const POLICIES: [Policy; 8] = [
    Policy { id: 1, name: "PROVIDED", media: [&[Provided, Disk]; 3] },
    Policy { id: 2, name: "COLD", media: [&[Archive], &[], &[]] },
    Policy { id: 5, name: "WARM", media: [&[Disk, Archive]; 3] },
    Policy { id: HOT, name: "HOT", media: [&[Disk], &[], &[Archive]] },
    Policy { id: 10, name: "ONE_SSD", media: [&[Ssd, Disk]; 3] },
    Policy { id: 12, name: "ALL_SSD", media: [&[Ssd], &[Disk], &[Disk]] },
    Policy { id: 14, name: "ALL_NVDIMM", media: [&[Nvdimm], &[Disk], &[Disk]] },
    Policy { id: LAZY_PERSIST, name: "LAZY_PERSIST", media: [&[RamDisk, Disk], &[Disk], &[Disk]] },
];

impl Policy {
    pub(crate) fn named(name: &str) -> Result<&'static Self, Exception> {
        (POLICIES.iter().find(|policy| policy.name.eq_ignore_ascii_case(name))).ok_or_else(|| {
            Kind::HadoopIllegalArgument.because(format!("Cannot find a block policy with the name {name}"))
        })
    }

    /// The default policy stands in for [`UNSET`].
    pub(crate) fn numbered(id: u8) -> &'static Self {
        let id = if id == UNSET { HOT } else { id };
        POLICIES.iter().find(|policy| policy.id == id).expect("only known policies are stored")
    }
}
