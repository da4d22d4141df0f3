//! Hands out requests, and takes in their replies.

use std::sync::Arc;

use clusterpool_core::Time;

use super::{
    dispatch::Ticket,
    output::Output,
    request::{Reply, Request, RequestError, Verb},
    state::Engine,
    task::{Lane, Purpose, Step, Task},
};
use crate::cache::{Record, Scope, Source};

impl Engine {
    /// The next request to send, if any may be sent now. Every one must get a [`reply`](Self::reply).
    pub fn next_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        loop {
            let (ticket, request) = self.dispatcher.next(&self.index)?;
            if let Some(failure) = self.index.failure(&request.source) {
                self.reply(&ticket, Reply::Failed(RequestError::not_sent(failure.message.clone())), now);
            } else {
                self.index.table_mut(&request.source)?.begin_request(&request.id);
                return Some((ticket, request));
            }
        }
    }

    pub fn reply(&mut self, ticket: &Ticket, reply: Reply, now: Time) {
        let Some(mut task) = self.dispatcher.take(ticket) else { return };
        let Some(step) = task.steps.pop_front() else { return };
        let scope = &ticket.scope;
        let outcome = self.file_reply(&step.request, reply, now).and_then(|record| {
            step.check(record.as_deref(), task.steps.is_empty())?;
            Ok(record)
        });
        match outcome {
            Ok(record) => self.succeed(scope, task, step, record.as_deref(), now),
            Err(error) => self.fail(scope, task, step, error, now),
        }
        if self.dispatcher.end_pass_if_done(scope) {
            self.queue.give_turn(scope);
        }
    }

    /// Lays the reply over the watch. Returns the object as the reply shows it, if there is one.
    fn file_reply(
        &mut self,
        Request { source, id, .. }: &Request,
        reply: Reply,
        now: Time,
    ) -> Result<Option<Arc<Record>>, RequestError> {
        let Some(table) = self.index.table_mut(source) else {
            return Err(RequestError::not_sent("its watch has ended".into()));
        };
        let record = match reply {
            Reply::Failed(error) => {
                table.abandon_request(id);
                return Err(error);
            }
            Reply::Gone => None,
            Reply::Object(raw) => self.reader.read(source, &raw, table.get(id).map(Arc::as_ref), now).map(Arc::new),
        };
        if let Some(change) = table.finish_request(id, record.clone()) {
            self.changed(source, &change, now);
        }
        Ok(record)
    }

    fn succeed(
        &mut self,
        scope: &Scope,
        mut task: Task,
        Step { request, purpose, .. }: Step,
        record: Option<&Record>,
        now: Time,
    ) {
        let retries = &mut self.scopes.entry(scope.clone()).or_default().retries;
        let is_read = matches!(request.verb, Verb::Get);
        if let Some(written) = record.filter(|_| !is_read) {
            task.follow(&request.source, written);
        }
        if record.is_some() {
            retries.settle_name(&request.id.name);
        }
        let done = match retries.take_unconfirmed(&request) {
            Some(unconfirmed) => unconfirmed.settle(record),
            None => (!is_read).then_some(purpose),
        };
        if let Some(purpose) = done {
            self.outputs.push(Output::Wrote { scope: scope.clone(), request, purpose });
        }
        if task.steps.is_empty() {
            retries.succeed(&task, now);
        } else {
            self.dispatcher.resume(scope, task);
        }
    }

    fn fail(&mut self, scope: &Scope, task: Task, Step { request, purpose, .. }: Step, error: RequestError, now: Time) {
        let retries = &mut self.scopes.entry(scope.clone()).or_default().retries;
        if self.index.failure(&request.source).is_some() {
            // The watch is down, and its next list will show whether the write landed.
            retries.take_unconfirmed(&request);
        } else if !matches!(request.verb, Verb::Get) && (error.may_have_worked() || error.shows_stale_view()) {
            retries.leave_unconfirmed(&request, error.may_have_worked().then(|| purpose.clone()));
        }

        if let (Lane::Creation { slot }, Some(pool)) = (task.lane, scope.pool()) {
            if purpose == Purpose::Created && error.may_have_worked() && slot.is_none() {
                retries.unsettle_name(&request.id.name);
            }
            self.dispatcher.drop_waiting(scope, |lane| matches!(lane, Lane::Creation { .. }));
            let refusal = retries.refuse(&error, slot, self.index.is_synced(&Source::Quotas), now);
            if !error.may_have_worked() {
                self.outputs.push(Output::Refused { pool: pool.clone(), refusal });
            }
        } else {
            retries.fail(task.subject, &error, now);
        }
        self.outputs.push(Output::Failed { scope: scope.clone(), request, purpose, error });
    }
}
