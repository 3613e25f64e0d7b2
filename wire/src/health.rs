//! What is wrong with a cluster, in the words that the command line and the web view share.

use crate::proto::howdah::ClusterStatus;

impl ClusterStatus {
    /// One line for each thing that is wrong, worst first. A healthy cluster has none.
    pub fn problems(&self) -> Vec<String> {
        let down_count = self.datanodes.iter().filter(|node| !node.live).count() as u64;
        let counted = [
            (self.missing_block_count, "block", "without a good replica"),
            (down_count, "DataNode", "down"),
            (self.under_replicated_block_count, "block", "with too few replicas"),
            (self.corrupt_replica_count, "replica", "damaged"),
        ];
        let mut problems = Vec::new();
        if !self.not_writable.is_empty() {
            problems.push(format!("Writes fail: {}", self.not_writable));
        }
        for (number, noun, state) in counted.into_iter().filter(|(number, ..)| *number > 0) {
            problems.push(format!("{number} {noun}{} {state}", if number == 1 { "" } else { "s" }));
        }
        problems.extend_from_slice(&self.warnings);
        problems
    }
}
