//! Where a map's record goes, and in which order: Hadoop's partitioners and comparators, on an engine that has neither.
//!
//! A key that does not sort by its own bytes travels as its rank, then itself, then its length.

use anyhow::{Result, anyhow, bail, ensure};
use howdah_formats::Writable;
use howdah_wire::settings::Settings;

use super::{excerpt, key_fields::KeyFields, needs_jvm};
use crate::{Order as _, api::partition_of, hash_partition, input::short_class};

pub(super) const PARTITIONER: &str = "mapred.partitioner.class";
const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
/// Hadoop's old API groups by the keys' own equality, even when these name the key-field comparator.
const GROUPING_COMPARATORS: [&str; 2] =
    ["mapreduce.job.output.group.comparator.class", "mapreduce.job.combiner.group.comparator.class"];

pub(super) struct ShuffleKeys {
    order: Order,
    partitioner: Option<KeyFields>,
}

enum Order {
    Bytes,
    Integer,
    Fields(KeyFields),
}

impl ShuffleKeys {
    pub(super) fn new(settings: &Settings, class: Writable) -> Result<Self> {
        let is_by_fields = |key: &str, by_fields: &str| match settings.trimmed(key) {
            Some(class) if short_class(&class) == by_fields => Ok(true),
            Some(class) if short_class(&class) != "HashPartitioner" => Err(needs_jvm(&class)),
            _ => Ok(false),
        };
        GROUPING_COMPARATORS.iter().try_for_each(|key| is_by_fields(key, "KeyFieldBasedComparator").map(drop))?;
        let order = match (class, is_by_fields(COMPARATOR, "KeyFieldBasedComparator")?) {
            (Writable::Text, true) => Order::Fields(KeyFields::of_comparator(settings)?),
            (_, true) => bail!("KeyFieldBasedComparator sorts only Text, and the map's keys are {}", class.class()),
            (Writable::Text | Writable::Bytes, false) => Order::Bytes,
            (Writable::Short | Writable::Int | Writable::Long | Writable::VInt | Writable::VLong, false) => {
                Order::Integer
            }
            _ => bail!("Streaming cannot sort keys of {}; pass them through -mapper cat", class.class()),
        };
        let is_by_fields = is_by_fields(PARTITIONER, "KeyFieldBasedPartitioner")?;
        ensure!(!is_by_fields || class != Writable::Bytes, "KeyFieldBasedPartitioner cannot cut keys of raw bytes");
        Ok(Self { order, partitioner: is_by_fields.then(|| KeyFields::of_partitioner(settings)).transpose()? })
    }

    #[inline]
    pub(super) fn partition(&self, key: &[u8], reduces: u32) -> Result<u32> {
        let hash = match (&self.partitioner, &self.order) {
            _ if reduces == 1 => 0,
            (Some(fields), _) => fields.hash(key),
            (None, Order::Integer) => integer(key)? as i32,
            (None, _) => return Ok(hash_partition(key, reduces)),
        };
        Ok(partition_of(hash, reduces))
    }

    /// What the engine sorts for `key`.
    #[inline]
    pub(super) fn wrap<'a>(&self, key: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        buffer.clear();
        match &self.order {
            Order::Bytes => return Ok(key),
            Order::Integer => integer(key)?.order(buffer),
            Order::Fields(fields) => fields.write_rank(key, buffer),
        }
        buffer.extend_from_slice(key);
        buffer.extend(u32::try_from(key.len())?.to_be_bytes());
        Ok(buffer)
    }

    #[inline]
    pub(super) fn unwrap<'a>(&self, wrapped: &'a [u8]) -> Result<&'a [u8]> {
        if let Order::Bytes = self.order {
            return Ok(wrapped);
        }
        let key = wrapped
            .split_last_chunk()
            .and_then(|(rest, length)| rest.get(rest.len().checked_sub(u32::from_be_bytes(*length) as usize)?..));
        key.ok_or_else(|| anyhow!("a shuffled key is damaged"))
    }
}

fn integer(key: &[u8]) -> Result<i64> {
    str::from_utf8(key).ok().and_then(|text| text.parse().ok()).ok_or_else(|| anyhow!("{} is no integer", excerpt(key)))
}
