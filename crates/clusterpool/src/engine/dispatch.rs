//! Sends the requests of the passes under way, within bounds, and takes in the replies.

use std::sync::Arc;

use clusterpool_core::{State, Time};

use super::{
    Engine, Output,
    retries::UnconfirmedWrite,
    task::{Lane, Purpose, Step},
};
use crate::{
    cache::{Record, Source},
    engine::request::{Reply, Request, RequestError, Verb},
    k8s::Id,
};

const MOST_URGENT: usize = 32;
const MOST_URGENT_FOR_A_POOL: usize = 16;
const MOST_BACKGROUND: usize = 16;
const MOST_BACKGROUND_FOR_A_POOL: usize = 4;

/// Names a request in flight.
#[derive(Debug, Clone, Hash)]
pub(crate) struct Ticket {
    pool: Id,
    task: usize,
}

/// Requests in flight.
#[derive(Debug, Clone, Default)]
pub(super) struct Load {
    urgent: usize,
    background: usize,
}

impl Load {
    fn of(&mut self, lane: &Lane) -> &mut usize {
        if *lane == Lane::Urgent { &mut self.urgent } else { &mut self.background }
    }

    fn admits(&self, lane: &Lane, from_same_pool: usize) -> bool {
        match lane {
            Lane::Urgent => self.urgent < MOST_URGENT && from_same_pool < MOST_URGENT_FOR_A_POOL,
            // While a claim is being served, other work trickles, so that the API server is free for it.
            _ if self.urgent > 0 => self.background == 0,
            _ => self.background < MOST_BACKGROUND && from_same_pool < MOST_BACKGROUND_FOR_A_POOL,
        }
    }
}

impl Engine {
    pub fn is_serving_claims(&self) -> bool {
        self.load.urgent > 0
    }

    /// The next request to send, if any may be sent now. Every one must get a [`reply`](Self::reply).
    pub fn next_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        for _ in 0..self.active.len() {
            let pool = self.active.front()?.clone();
            self.active.rotate_left(1);
            let Some(task) = self.pick_task(&pool) else { continue };
            let request = self.pools.get(&pool)?.pass[task].steps.front()?.request.clone();
            let ticket = Ticket { pool, task };
            let Some(failure) = self.index.failure(&request.source) else { return Some((ticket, request)) };
            self.reply(&ticket, Reply::Failed(RequestError::local(failure.message.clone())), now);
            return self.next_request(now);
        }
        None
    }

    fn pick_task(&mut self, pool: &Id) -> Option<usize> {
        let pass = &mut self.pools.get_mut(pool)?.pass;
        let in_flight = pass.iter().filter(|task| task.in_flight).count();
        let (index, task) = pass.iter_mut().enumerate().find(|(_, task)| {
            let Some(Step { request, .. }) = task.steps.front() else { return false };
            !task.in_flight
                && self.load.admits(&task.lane, in_flight)
                && (self.index.failure(&request.source).is_some()
                    || self.index.tables.get_mut(&request.source).is_some_and(|table| table.begin_request(&request.id)))
        })?;
        task.in_flight = true;
        *self.load.of(&task.lane) += 1;
        Some(index)
    }

    pub fn reply(&mut self, ticket: &Ticket, reply: Reply, now: Time) {
        let Some(task) = self.pools.get_mut(&ticket.pool).and_then(|state| state.pass.get_mut(ticket.task)) else {
            return;
        };
        let Some(step) = task.steps.pop_front() else { return };
        task.in_flight = false;
        *self.load.of(&task.lane) -= 1;

        let (source, id) = (&step.request.source, &step.request.id);
        match reply {
            Reply::Failed(error) => {
                self.index.tables.get_mut(source).into_iter().for_each(|table| table.abandon_request(id));
                self.fail(ticket, step, error, now);
            }
            Reply::Gone => self.succeed(ticket, step, None, now),
            Reply::Object(raw) => {
                let record = self.reader.read(source, &raw, self.index.get(source, id).map(|it| &**it), now);
                self.succeed(ticket, step, record.map(Arc::new).as_ref(), now);
            }
        }
        self.end_pass_if_done(&ticket.pool);
    }

    fn succeed(&mut self, ticket: &Ticket, step: Step, record: Option<&Arc<Record>>, now: Time) {
        let (source, id) = (step.request.source.clone(), step.request.id.clone());
        if let Some(change) =
            self.index.tables.get_mut(&source).and_then(|table| table.finish_request(&id, record.cloned()))
        {
            self.changed(&source, &change, now);
        }
        let record = record.map(|record| &**record);
        let is_read = matches!(step.request.verb, Verb::Get);
        if step.expect.as_ref().is_some_and(|expect| !expect.is_met_by(record)) {
            let error = RequestError { code: Some(409), message: "a live read showed a change".into() };
            return self.fail(ticket, step, error, now);
        }
        // Without this, a write that the server quietly undoes would be repeated as fast as it can be sent.
        let is_unchanged =
            record.is_some_and(|it| Some(&it.resource_version) == step.request.resource_version.as_ref());
        if is_unchanged && self.pools.get(&ticket.pool).is_some_and(|state| state.pass[ticket.task].steps.is_empty()) {
            let message = "the write changed nothing: does the CRD have every field that is written?";
            return self.fail(ticket, step, RequestError::local(message.into()), now);
        }

        let Some(state) = self.pools.get_mut(&ticket.pool) else { return };
        let task = &mut state.pass[ticket.task];
        if let Some(written) = record.filter(|_| !is_read) {
            task.follow(&source, written);
        }
        if task.steps.is_empty() {
            state.retries.succeed(&task.subject);
        }
        // A success says nothing about creates that were refused after it was sent.
        if task.steps.is_empty() && matches!(task.lane, Lane::Creation { .. }) {
            state.retries.refusal.take_if(|refusal| refusal.retry_at <= now);
        }
        if record.is_some() {
            state.retries.unsettled_names.retain(|name| *name != *id.name);
        }
        let purpose = match state.retries.unconfirmed.remove(&(source, id)) {
            Some(unconfirmed) => unconfirmed.settle(record),
            None => (!is_read).then_some(step.purpose),
        };
        self.outputs.extend(purpose.map(|purpose| Output::Wrote {
            pool: ticket.pool.clone(),
            request: step.request,
            purpose,
        }));
    }

    fn fail(&mut self, ticket: &Ticket, Step { request, purpose, .. }: Step, error: RequestError, now: Time) {
        let sees_quota = self.index.is_synced(&Source::Quotas);
        let is_readable = self.index.failure(&request.source).is_none();
        let Some(state) = self.pools.get_mut(&ticket.pool) else { return };
        let task = &mut state.pass[ticket.task];
        task.steps.clear();
        let target = (request.source.clone(), request.id.clone());
        if !is_readable {
            // The list that mends the watch will settle it.
            state.retries.unconfirmed.remove(&target);
        } else if !matches!(request.verb, Verb::Get) && (error.may_have_worked() || error.shows_stale_view()) {
            let unconfirmed = UnconfirmedWrite {
                purpose: error.may_have_worked().then(|| purpose.clone()),
                uid: request.uid.clone(),
            };
            state.retries.unconfirmed.insert(target, unconfirmed);
        }

        if let Lane::Creation { slot } = task.lane.clone() {
            if purpose == Purpose::Created && error.may_have_worked() && slot.is_none() {
                state.retries.unsettled_names.retain(|name| *name != *request.id.name);
                state.retries.unsettled_names.push(request.id.name.to_string());
            }
            let others = state.pass.iter_mut().filter(|it| matches!(it.lane, Lane::Creation { .. }) && !it.in_flight);
            others.for_each(|task| task.steps.clear());
            state.retries.refuse(&error, slot, sees_quota, now);
            let refusal = state.retries.refusal.clone().filter(|_| !error.may_have_worked());
            self.outputs.extend(refusal.map(|refusal| Output::Refused { pool: ticket.pool.clone(), refusal }));
        } else {
            state.retries.fail(task.subject.clone(), &error, now);
        }
        self.outputs.push(Output::Failed { pool: ticket.pool.clone(), request, purpose, error });
    }

    fn end_pass_if_done(&mut self, pool: &Id) {
        let Some(state) = self.pools.get_mut(pool).filter(|it| it.pass.iter().all(|task| task.steps.is_empty())) else {
            return;
        };
        state.pass.clear();
        state.dirty = false;
        self.active.retain(|active| active != pool);
        self.touch(pool);
    }
}

impl UnconfirmedWrite {
    /// The purpose, if the object now shows that it was done.
    fn settle(self, record: Option<&Record>) -> Option<Purpose> {
        let same = record.filter(|record| self.uid.as_ref().is_none_or(|uid| *uid == record.uid));
        self.purpose.filter(|purpose| match purpose {
            Purpose::Created => same.is_some(),
            Purpose::Deleted(_) => same.and_then(Record::as_member).is_none_or(|it| it.member.state == State::Deleting),
            Purpose::Bound { .. } => same.and_then(Record::as_claim).is_some_and(|it| it.claim.named.is_some()),
            _ => false,
        })
    }
}
