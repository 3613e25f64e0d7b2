//! Finds the keys at which a job in total order is cut into partitions, by running its map over a sample.

use anyhow::Result;
use howdah_client::Client;
use howdah_wire::proto::worker::{JobDefinition, Split};

use super::local::Bench;
use crate::{Sampling, input::InputOptions, registry::Entry};

/// Enough places to follow input that is already in some order.
const PLACES: u64 = 100;
/// Makes partitions equal to within about a tenth.
const RECORDS_PER_REDUCE: u64 = 400;
const RECORDS_MAX: u64 = 1_000_000;
/// A key that is cut short still divides the others, and the job's settings carry all of them.
const CUT_POINT_BYTES_MAX: usize = 256;

/// The splits to sample, each with how many of its first records.
pub(super) fn probes(sampling: Sampling, splits: &[Split], options: &InputOptions, reduces: u32) -> Vec<(Split, u64)> {
    if let Sampling::Heads { splits: count_max, records } = sampling {
        let count = count_max.min(splits.len()).max(1);
        let chosen = splits.iter().step_by((splits.len() / count).max(1)).take(count);
        return chosen.map(|split| (split.clone(), records / count as u64)).collect();
    }
    let records_each = (RECORDS_PER_REDUCE * u64::from(reduces)).min(RECORDS_MAX).div_ceil(PLACES);
    let step_bytes = splits.iter().map(|split| split.length).sum::<u64>().div_ceil(PLACES).max(1);
    let (mut probes, mut passed_bytes) = (Vec::new(), 0_u64);
    for split in splits {
        let places =
            (passed_bytes.next_multiple_of(step_bytes) - passed_bytes..split.length).step_by(step_bytes as usize);
        passed_bytes += split.length;
        // Finding a place in bzip2 takes as long as reading thousands of records.
        if options.allows_splits(split.input(), &split.path) && howdah_formats::Codec::of_name(&split.path).is_none() {
            let from = |place| Split {
                start: split.start + place,
                length: step_bytes.min(split.length - place),
                ..split.clone()
            };
            probes.extend(places.map(|place| (from(place), records_each)));
        } else if let place_count @ 1.. = places.count() as u64 {
            probes.push((split.clone(), place_count * records_each));
        }
    }
    probes
}

/// The value of the setting that holds the cut points.
pub(super) fn cut_points(
    entry: Entry,
    definition: &JobDefinition,
    client: Option<Client>,
    probes: &[(Split, u64)],
) -> Result<String> {
    let bench = Bench::new(entry, definition, client)?;
    let mut keys = Vec::new();
    for (split, record_count) in probes {
        let take = |key: &[u8]| keys.push(key[..key.len().min(CUT_POINT_BYTES_MAX)].to_vec());
        bench.job.sample(split, *record_count, &bench.scratch, &bench, take)?;
    }
    keys.sort_unstable();
    // The rounding is that of Hadoop's TeraSort.
    let step = keys.len() as f32 / definition.reduces as f32;
    let key_at = |cut: u32| keys.get((step * cut as f32).round() as usize).or(keys.last());
    Ok((1..definition.reduces).map(|cut| key_at(cut).map(hex::encode).unwrap_or_default() + ",").collect())
}
