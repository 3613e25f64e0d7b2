//! The way out for every answer to a client: it is timed, and entered in the audit log. One that has not come through the
//! log also waits until it is sure that this NameNode still led when it was made.
//!
//! As on Hadoop, the log gets what was done and what was denied, and not what failed for some other reason.

use std::{sync::Arc, time::Instant};

use howdah_wire::{
    DfsPath, Exception, Kind,
    meter::Meter,
    rpc::{self, Call, CallId, Caller, Method},
};
use prost::Message;
use smallvec::SmallVec;

use super::subject::{self, Effect};
use crate::{
    activity::Activity,
    audit::{Entry, Level, Permissions, Subject},
    core::{Core, now_ms},
    state::{Intent, Outcome, Profile, State},
};

/// Most requests are smaller. One that fits inside its [`Reply`] is not an allocation that another thread must free.
const INLINE_REQUEST_BYTES: usize = 176;

/// Answers at once a call that changes nothing.
pub(super) fn answer<M: Method>(
    core: &Arc<Core>,
    call: Call<'_>,
    handle: impl FnOnce(M, &Caller) -> Result<M::Response, Exception>,
) {
    if !core.standing.is_alone() {
        return defer(core, call, |request, reply: Reply<M::Response>| {
            let response = handle(request, reply.caller());
            reply.send(response);
        });
    }
    let activity = &core.activity;
    let (began, body) = (Instant::now(), call.body());
    call.answer(|request, caller| {
        let result = handle(request, caller);
        activity.meter::<M>().record(began.elapsed(), result.is_err());
        if is_logged(activity, Effect::Looks, &result)
            && let Some((_, subject)) = subject::of(M::NAME, body)
        {
            activity.audit.add(&entry(caller, result.is_ok(), subject, None));
        }
        result
    });
}

/// Hands over the request with the means to answer it later.
pub(super) fn defer<M: Method>(core: &Arc<Core>, call: Call<'_>, handle: impl FnOnce(M, Reply<M::Response>)) {
    let (began, tenure) = (Instant::now(), core.standing.tenure());
    let (meter, method, body) = (Activity::meter::<M>, M::NAME, SmallVec::from_slice(call.body()));
    call.defer(|request, inner| {
        handle(request, Reply { inner, core: Arc::clone(core), tenure, meter, began, method, body })
    });
}

/// The means to answer one call with an `R`, from any thread.
pub(super) struct Reply<R> {
    inner: rpc::Reply<R>,
    core: Arc<Core>,
    /// The one in which the call came.
    tenure: u64,
    meter: fn(&Activity) -> &Meter,
    began: Instant,
    /// The request, for the audit log.
    method: &'static str,
    body: SmallVec<[u8; INLINE_REQUEST_BYTES]>,
}

impl<R: Message + 'static> Reply<R> {
    pub(super) fn caller(&self) -> &Arc<Caller> {
        self.inner.caller()
    }

    pub(super) fn call_id(&self) -> Option<CallId> {
        self.inner.call_id()
    }

    pub(super) fn send(self, result: Result<R, Exception>) {
        if self.core.standing.is_alone() {
            return self.send_at_once(result);
        }
        let (core, tenure) = (Arc::clone(&self.core), self.tenure);
        core.standing.doubt(tenure, Box::new(move |verdict| self.send_at_once(verdict.and(result))));
    }

    /// Answers a command that has failed, or a call that is about this NameNode alone.
    pub(super) fn send_at_once(self, result: Result<R, Exception>) {
        self.audit(&result, |_| None);
        self.finish(result);
    }

    /// Answers a command that has just left `state` behind.
    pub(super) fn send_applied(self, result: Result<R, Exception>, outcome: Outcome, state: &State, core: &Core) {
        if outcome != Outcome::Declined {
            self.audit(&result, |subject| profile(subject, outcome, state, core));
        }
        self.finish(result);
    }

    fn audit<'s>(&self, result: &Result<R, Exception>, profile: impl FnOnce(&Subject) -> Option<&'s Profile>) {
        let activity = &self.core.activity;
        if is_logged(activity, Effect::Changes, result)
            && let Some((effect, subject)) = subject::of(self.method, &self.body)
            && is_logged(activity, effect, result)
        {
            let profile = (effect == Effect::Shapes).then(|| profile(&subject)).flatten();
            activity.audit.add(&entry(self.caller(), result.is_ok(), subject, profile));
        }
    }

    fn finish(self, result: Result<R, Exception>) {
        (self.meter)(&self.core.activity).record(self.began.elapsed(), result.is_err());
        self.inner.send(result);
    }
}

fn is_logged<R>(activity: &Activity, effect: Effect, result: &Result<R, Exception>) -> bool {
    match result {
        Ok(_) if effect == Effect::Looks => activity.audit.level == Level::All,
        Ok(_) | Err(Exception { kind: Kind::AccessControl, .. }) => activity.audit.level >= Level::Changes,
        Err(_) => false,
    }
}

fn entry<'a>(caller: &'a Caller, is_allowed: bool, subject: Subject, profile: Option<&'a Profile>) -> Entry<'a> {
    let permissions = profile.map(|Profile { owner, group, mode, .. }| Permissions { owner, group, mode: *mode });
    Entry { time_ms: now_ms(), is_allowed, user: &caller.user, address: caller.address.ip(), subject, permissions }
}

fn profile<'s>(subject: &Subject, outcome: Outcome, state: &'s State, core: &Core) -> Option<&'s Profile> {
    let id = match outcome {
        Outcome::File(file) => state.tree.root_of(file).and(Some(file))?,
        _ => {
            let path = DfsPath::new(subject.destination.as_deref().or(subject.source.as_deref())?).ok()?;
            state.visit(&core.users.system()).resolve(&path, Intent::Find).ok()?.target()?
        }
    };
    Some(state.tree.profile(id))
}
