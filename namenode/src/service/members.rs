//! The DataNodes as operators see them, through Howdah's calls and through Hadoop's, and changing their duty.

use std::{sync::Arc, time::Instant};

use howdah_wire::{
    Kind,
    proto::{
        hdfs::{datanode_info::AdminState, get_datanode_report_request::Filter, *},
        howdah::{self, DatanodeStatus, SetDutyRequest},
        node::Volume,
    },
    rpc::Caller,
};

use super::{
    admin::{require_operator, require_superuser},
    read::Read,
    view,
};
use crate::{
    cluster::{Cluster, Health},
    core::{Core, now_ms},
    ids::NodeId,
    state::{Duty, State},
};

pub(super) async fn set_duty(core: Arc<Core>, request: SetDutyRequest, caller: Arc<Caller>) -> Read<DatanodeStatus> {
    require_operator(&core, &caller, "Changing a DataNode's duty")?;
    let duty = match howdah::Duty::try_from(request.duty) {
        Ok(howdah::Duty::InService) => Duty::InService,
        Ok(howdah::Duty::Retiring) => Duty::Retiring,
        Ok(howdah::Duty::EnteringMaintenance) => {
            Duty::Maintenance { until_ms: now_ms().saturating_add(request.maintenance_ms) }
        }
        _ => return Err(Kind::IllegalArgument.because("A DataNode can be told to serve, retire or enter maintenance")),
    };
    let id = core.state.read().find_member(&request.node)?;
    core.set_duty(id, duty).await?;
    let state = core.state.read();
    Ok(status(&state, &core.cluster.read(), id, &caller, Instant::now()))
}

pub(super) fn statuses(state: &State, cluster: &Cluster, caller: &Caller) -> Vec<DatanodeStatus> {
    let (members, now) = (state.members().filter(|(_, member)| member.duty != Duty::Replaced), Instant::now());
    members.map(|(id, _)| status(state, cluster, id, caller, now)).collect()
}

fn status(state: &State, cluster: &Cluster, id: NodeId, caller: &Caller, now: Instant) -> DatanodeStatus {
    let (member, node, progress) = (state.member(id), cluster.node(id), cluster.progress(id));
    let (health, duty) = (health(cluster, id, now), duty(state, cluster, id));
    let mut info = node.map_or_else(|| absent(&member.uuid, &member.address), |node| view::datanode(node, caller));
    info.set_admin_state(match duty {
        howdah::Duty::InService => AdminState::InService,
        howdah::Duty::Retiring => AdminState::Retiring,
        howdah::Duty::Retired => AdminState::Retired,
        howdah::Duty::EnteringMaintenance => AdminState::EnteringMaintenance,
        howdah::Duty::InMaintenance => AdminState::InMaintenance,
    });
    DatanodeStatus {
        live: health != howdah::Health::Dead && node.is_some_and(|node| node.has_reported),
        uuid: member.uuid.to_string(),
        address: member.address.to_string(),
        http_address: node.map(|_| format!("{}:{}", info.id.ip_address, info.id.http_port)).unwrap_or_default(),
        rack: info.rack().to_owned(),
        last_contact_ms: info.last_contact,
        usage: node.map(|node| node.usage.clone()),
        health: health.into(),
        duty: duty.into(),
        maintenance_until_ms: if let Duty::Maintenance { until_ms } = member.duty { Some(until_ms) } else { None },
        blocks_to_drain: progress.blocks_to_drain,
        open_blocks: progress.open_blocks,
        repairs_queued: progress.repairs_queued,
        repairs_under_way: progress.repairs_under_way,
        deletions_pending: progress.deletions_pending,
        info: Some(info),
    }
}

/// What is known of a member that has not registered since the start.
fn absent(uuid: &str, address: &str) -> DatanodeInfo {
    let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
    let id = DatanodeId {
        ip_address: host.to_owned(),
        host_name: host.to_owned(),
        uuid: uuid.to_owned(),
        transfer_port: port.parse().unwrap_or(0),
        ..DatanodeId::default()
    };
    DatanodeInfo { id, ..DatanodeInfo::default() }
}

pub(super) fn health(cluster: &Cluster, id: NodeId, now: Instant) -> howdah::Health {
    match cluster.health(id, now) {
        Health::Live => howdah::Health::Live,
        Health::Stale => howdah::Health::Stale,
        Health::Dead => howdah::Health::Dead,
    }
}

pub(super) fn duty(state: &State, cluster: &Cluster, id: NodeId) -> howdah::Duty {
    match state.member(id).duty {
        Duty::InService => howdah::Duty::InService,
        Duty::Maintenance { .. } if cluster.progress(id).blocks_to_drain == Some(0) => howdah::Duty::InMaintenance,
        Duty::Maintenance { .. } => howdah::Duty::EnteringMaintenance,
        Duty::Retiring => howdah::Duty::Retiring,
        Duty::Retired | Duty::Replaced => howdah::Duty::Retired,
    }
}

pub(super) fn report(
    core: &Core,
    request: GetDatanodeReportRequest,
    caller: &Caller,
) -> Read<GetDatanodeReportResponse> {
    let datanodes = filtered(core, request.filter(), caller).filter_map(|node| node.info).collect();
    Ok(GetDatanodeReportResponse { datanodes })
}

pub(super) fn storage_report(
    core: &Core,
    request: GetStorageReportRequest,
    caller: &Caller,
) -> Read<GetStorageReportResponse> {
    require_superuser(core, caller)?;
    let describe = |node: DatanodeStatus| get_storage_report_response::Node {
        volumes: node.volumes().iter().map(volume_report).collect(),
        info: node.info.unwrap_or_default(),
    };
    Ok(GetStorageReportResponse { nodes: filtered(core, request.filter(), caller).map(describe).collect() })
}

fn filtered(core: &Core, filter: Filter, caller: &Caller) -> impl Iterator<Item = DatanodeStatus> + use<> {
    let state = core.state.read();
    statuses(&state, &core.cluster.read(), caller).into_iter().filter(move |node| match filter {
        Filter::All => true,
        Filter::Live => node.health() != howdah::Health::Dead,
        Filter::Dead => node.health() == howdah::Health::Dead,
        Filter::Retiring => node.duty() == howdah::Duty::Retiring,
        Filter::EnteringMaintenance => node.duty() == howdah::Duty::EnteringMaintenance,
        Filter::InMaintenance => node.duty() == howdah::Duty::InMaintenance,
    })
}

fn volume_report(volume: &Volume) -> VolumeReport {
    let Volume { capacity_bytes, used_bytes, remaining_bytes, .. } = *volume;
    VolumeReport {
        id: volume.id.clone(),
        has_failed: Some(volume.has_failed()),
        capacity: Some(capacity_bytes),
        used: Some(used_bytes),
        remaining: Some(remaining_bytes),
        used_by_cluster: Some(used_bytes),
        storage: Some(volume_report::Storage { id: volume.id.clone() }),
        used_by_others: Some(capacity_bytes.saturating_sub(used_bytes).saturating_sub(remaining_bytes)),
        path: Some(volume.path.clone()),
    }
}
