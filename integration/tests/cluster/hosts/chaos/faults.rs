//! What is done to the cluster: a seed's list of faults, and how each begins and ends.

use std::time::Duration;

use fastrand::Rng;
use howdah_integration::{Deployment, Host, Signal};

/// Each round of the list has every kind once.
const KINDS: usize = 9;

#[derive(Debug)]
pub(super) enum Fault {
    Kill(Vec<Host>),
    Pause(Host),
    /// What the first of each pair sends to the second is lost.
    Cut(Vec<(Host, Host)>),
}

/// Faults that hold at the same time, on different processes.
pub(super) struct Episode {
    pub(super) faults: Vec<Fault>,
    pub(super) duration: Duration,
    /// The calm that follows.
    pub(super) rest: Duration,
}

pub(super) fn plan(cluster: &Deployment, seed: u64, rounds: usize) -> Vec<Episode> {
    let mut random = Rng::with_seed(seed);
    let mut episodes = Vec::new();
    for round in 0..rounds {
        let mut kinds: Vec<_> = (0..KINDS).collect();
        random.shuffle(&mut kinds);
        for (turn, kind) in kinds.into_iter().enumerate() {
            let mut datanodes = cluster.datanodes.clone();
            random.shuffle(&mut datanodes);
            let mut faults = vec![fault(cluster, kind, &datanodes)];
            if !matches!(&faults[0], Fault::Kill(hosts) if hosts.len() > 1) && random.u8(..3) == 0 {
                faults.push(Fault::Kill(vec![datanodes[2].clone()]));
            }
            // Around the time after which a node is dead, and later sometimes past every timeout of a pipeline.
            let duration_ms = if round > 0 && turn == 0 { 20_000 } else { random.u64(100..3_000) };
            let [duration, rest] = [duration_ms, random.u64(100..1_000)].map(Duration::from_millis);
            episodes.push(Episode { faults, duration, rest });
        }
    }
    episodes
}

fn fault(cluster: &Deployment, kind: usize, datanodes: &[Host]) -> Fault {
    let (namenode, client, first, second) = (&cluster.namenode, &cluster.client, &datanodes[0], &datanodes[1]);
    let apart = |one: &Host, others: &[&Host]| {
        Fault::Cut(
            others.iter().flat_map(|&other| [(one.clone(), other.clone()), (other.clone(), one.clone())]).collect(),
        )
    };
    match kind {
        0 => Fault::Kill(vec![first.clone()]),
        1 => Fault::Kill(vec![namenode.clone()]),
        2 => Fault::Kill(cluster.server_hosts()),
        3 => Fault::Pause(first.clone()),
        4 => Fault::Pause(namenode.clone()),
        5 => apart(first, &[namenode, client].into_iter().chain(&datanodes[1..]).collect::<Vec<_>>()),
        6 => apart(namenode, &[first, second]),
        7 => apart(first, &[second, client]),
        // The NameNode hears, and acts, but is not heard.
        _ => Fault::Cut(vec![(namenode.clone(), client.clone()), (namenode.clone(), first.clone())]),
    }
}

impl Fault {
    pub(super) fn begin(&self, cluster: &mut Deployment) {
        match self {
            Self::Kill(hosts) => hosts.iter().for_each(|host| cluster.kill(host)),
            Self::Pause(host) => cluster.server(host).signal(Signal::STOP),
            Self::Cut(pairs) => pairs.iter().for_each(|(from, to)| cluster.network.cut(from, to)),
        }
    }

    pub(super) fn end(&self, cluster: &mut Deployment) {
        match self {
            Self::Kill(hosts) => hosts.iter().for_each(|host| cluster.spawn(host)),
            Self::Pause(host) => cluster.server(host).signal(Signal::CONT),
            Self::Cut(pairs) => pairs.iter().for_each(|(from, to)| cluster.network.mend(from, to)),
        }
    }
}
