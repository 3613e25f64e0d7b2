//! Which function handles each of the calls that clients make.

use std::sync::Arc;

use howdah_wire::{
    Exception,
    proto::{
        hdfs::*,
        howdah::{ClusterStatusRequest, PublishRequest},
    },
    rpc::{Call, Caller, Method, Reply, Service},
};

use super::{empty, namespace, read, status::Status, submit, verdict, write};
use crate::{
    core::Core,
    state::{Operation, Outcome, State},
};

pub(super) struct ClientService {
    pub(super) core: Arc<Core>,
    pub(super) status: Arc<Status>,
}

impl Service for ClientService {
    fn call(self: Arc<Self>, call: Call<'_>) {
        let status = || Arc::clone(&self.status);
        match call.method() {
            GetFileInfoRequest::NAME => self.read(call, read::file_info),
            GetFileLinkInfoRequest::NAME => self.read(call, read::file_link_info),
            GetLocatedFileInfoRequest::NAME => self.defer(call, read::located_file_info),
            GetListingRequest::NAME => self.defer(call, read::listing),
            GetBlockLocationsRequest::NAME => self.defer(call, read::block_locations),
            GetContentSummaryRequest::NAME => self.read(call, read::content_summary),
            IsFileClosedRequest::NAME => self.read(call, read::is_file_closed),
            CheckAccessRequest::NAME => self.read(call, read::check_access),
            GetEncryptionZoneRequest::NAME => self.read(call, read::encryption_zone),
            GetErasureCodingPolicyRequest::NAME => self.read(call, read::erasure_coding_policy),
            GetServerDefaultsRequest::NAME => self.read(call, read::server_defaults),

            MkdirsRequest::NAME => self.change(call, namespace::mkdirs, verdict),
            RenameRequest::NAME => self.change(call, namespace::rename, verdict),
            Rename2Request::NAME => self.change(call, namespace::rename2, empty),
            DeleteRequest::NAME => self.change(call, namespace::delete, verdict),
            SetPermissionRequest::NAME => self.change(call, namespace::set_permission, empty),
            SetOwnerRequest::NAME => self.change(call, namespace::set_owner, empty),
            SetTimesRequest::NAME => self.change(call, namespace::set_times, empty),
            PublishRequest::NAME => self.change(call, namespace::publish, empty),

            CreateRequest::NAME => self.defer(call, write::create),
            AddBlockRequest::NAME => self.defer(call, write::add_block),
            AbandonBlockRequest::NAME => self.change(call, write::abandon_block, empty),
            FsyncRequest::NAME => self.change(call, write::fsync, empty),
            UpdateBlockForPipelineRequest::NAME => self.defer(call, write::update_block_for_pipeline),
            UpdatePipelineRequest::NAME => self.change(call, write::update_pipeline, empty),
            CompleteRequest::NAME => self.defer(call, write::complete),
            RenewLeaseRequest::NAME => self.read(call, write::renew_lease),
            ReportBadBlocksRequest::NAME => self.read(call, read::report_bad_blocks),

            GetDatanodeReportRequest::NAME => {
                call.answer(|request, caller| Ok(self.status.datanode_report(request, caller)))
            }
            GetFsStatsRequest::NAME => call.spawn(|_: GetFsStatsRequest, _| status().fs_stats()),
            ClusterStatusRequest::NAME => {
                call.spawn(|request: ClusterStatusRequest, caller| status().cluster_status(request, caller))
            }
            _ => call.unknown(),
        }
    }
}

impl ClientService {
    fn read<M: Method>(&self, call: Call<'_>, handle: fn(&Core, M, &Caller) -> Result<M::Response, Exception>) {
        call.answer(|request, caller| handle(&self.core, request, caller));
    }

    fn defer<M: Method>(&self, call: Call<'_>, handle: fn(&Arc<Core>, M, Reply<M::Response>)) {
        call.defer(|request, reply| handle(&self.core, request, reply));
    }

    fn change<M: Method>(
        &self,
        call: Call<'_>,
        translate: fn(&Core, M) -> Result<Operation, Exception>,
        respond: fn(Outcome, &State, &Core) -> Result<M::Response, Exception>,
    ) {
        call.defer(|request, reply| submit(&self.core, reply, translate(&self.core, request), respond));
    }
}
