//! Hands out requests, and takes in their replies.

use chrono::TimeDelta;
use clusterpool_core::{MonotonicTime, State, Throttle, unstable::Write};
use serde_json::{Value, json};

use super::{output::Output, state::Engine, verify::Exchange};
use crate::{
    requests::{
        dispatch::Ticket,
        request::{Reply, Request, RequestError, Verb},
        task::{Intent, Priority, Purpose, Subject, TaskStep},
        unconfirmed::UnconfirmedWrite,
    },
    store::{MemberRecord, Record, Source},
};

/// A read before an expiry that takes this long shows that the API was away.
const OUTAGE: TimeDelta = TimeDelta::seconds(1);
/// A server that is always slow must not keep claims alive for ever, so that counts only once in this long.
const BETWEEN_OUTAGES: TimeDelta = TimeDelta::minutes(10);

const LONGEST_REST_AFTER_A_HANG: TimeDelta = TimeDelta::seconds(30);

impl Engine {
    /// The next request to send, if any may be sent now. Every one must get a [`reply`](Self::reply).
    pub fn next_request(&mut self, now: MonotonicTime) -> Option<(Ticket, Request)> {
        loop {
            let (ticket, task) = self.dispatcher.next(&self.index, now)?;
            let (request, is_slow) = (task.next_request()?.clone(), task.slow_since.is_some());
            if let Some(TaskStep {
                request: Request { uid: Some(uid), .. },
                purpose: Purpose::Deleted { reason, .. },
                ..
            }) = task.steps.back()
            {
                self.scopes.entry(ticket.scope.clone()).or_default().history.deleting(uid, *reason);
            }
            let failure = self.index.failure(&request.source).map(|failure| failure.message.clone());
            let reply = match (self.index.table_mut(&request.source), failure) {
                (Some(table), None) => {
                    table.begin_request(&request.id);
                    if is_slow {
                        table.stop_waiting_for(&request.id);
                    }
                    return Some((ticket, request));
                }
                _ if self.claims_are_gone && request.source == Source::Claims && !request.verb.is_write() => {
                    Reply::Gone
                }
                (_, failure) => Reply::Failed(RequestError::not_sent(failure.unwrap_or("its watch has ended".into()))),
            };
            self.reply(&ticket, reply, None, now);
        }
    }

    /// `warning` is what the server warned of, beside its reply.
    pub fn reply(&mut self, ticket: &Ticket, reply: Reply, warning: Option<String>, now: MonotonicTime) {
        let Some((mut task, sent_at)) = self.dispatcher.take(ticket) else { return };
        let Some(step) = task.steps.pop_front() else { return };
        let was_slow = task.slow_since.is_some();
        let mut exchange = Exchange { scope: &ticket.scope, task, step, warning, now };
        self.note_outage(&mut exchange, &reply, sent_at);
        match self.read_reply(&mut exchange, reply) {
            Ok(record) => self.succeed(exchange, record.as_deref()),
            Err(mut error) => {
                // A delete that hangs holds its share of the budget each time, so others get the larger part of the time.
                if exchange.task.subject.intent == Intent::Write(Write::Delete) && was_slow {
                    error.retry_after = error.retry_after.max(((now - sent_at) * 2).min(LONGEST_REST_AFTER_A_HANG));
                }
                self.fail(exchange, error);
            }
        }
        self.replan(&ticket.scope);
        // Other scopes may have held back their own writes to the object.
        for scope in self
            .index
            .get(&ticket.source, &ticket.id)
            .filter(|_| was_slow)
            .into_iter()
            .flat_map(|record| record.scopes())
        {
            self.queue.touch(&scope);
        }
    }

    /// An outage that ends no watch shows only in how the read before an expiry fares.
    fn note_outage(
        &mut self,
        Exchange { scope, task, now, .. }: &mut Exchange<'_>,
        reply: &Reply,
        sent_at: MonotonicTime,
    ) {
        if task.steps.back().is_some_and(|step| matches!(step.purpose, Purpose::Expired(_))) {
            let state = self.scopes.entry((*scope).clone()).or_default();
            let has_failed = matches!(reply, Reply::Failed(_));
            let took_long = *now - sent_at > OUTAGE
                && state.api_slow.is_none_or(|last| *now - last > BETWEEN_OUTAGES || last > sent_at);
            let is_first_answer = state.api_slow.is_none() && state.api_lost > self.claims_listed;
            if has_failed || took_long || is_first_answer {
                state.api_lost = Some(*now);
                state.api_slow = Some(*now).filter(|_| !has_failed);
                task.steps.clear();
            }
        }
    }

    fn succeed(
        &mut self,
        Exchange { scope, mut task, step: TaskStep { request, purpose, .. }, warning, now }: Exchange<'_>,
        record: Option<&Record>,
    ) {
        let state = self.scopes.entry(scope.clone()).or_default();
        if let Some(written) = record.filter(|_| request.verb.is_write()) {
            task.follow(&request.source, written);
            if task.subject.intent == Intent::ClaimStatus {
                self.dispatcher.follow(scope, &request, written);
            }
        }
        if record.is_some() {
            state.writes.creates.settle_name(&request.id.name);
        }
        if let Purpose::DryRun(spec) = &purpose {
            state.accepted.clone_from(spec);
        }
        if purpose == Purpose::Marked {
            state.writes.retries.succeed(&Subject::of(&request, Write::Mark));
            // The mark may have changed what the kind observes. The next plan then shows the member as it is.
            let marked = record.and_then(Record::as_member);
            task.steps.retain(|step| match &step.request.verb {
                Verb::PatchStatus(status) => marked.is_some_and(|marked| is_as_shown(marked, status)),
                _ => true,
            });
        }
        if let Some(pool) = scope.pool().filter(|_| purpose == Purpose::Created) {
            let version = record.and_then(Record::as_member).and_then(|stored| stored.member.version.clone());
            let warning = state.writes.creates.created(task.slot(), version, warning);
            self.outputs.extend(warning.map(|message| Output::Warned { pool: pool.clone(), message }));
            state.memory.member_created();
        }
        if !task.steps.is_empty() {
            self.dispatcher.resume(scope, task);
        } else if matches!(task.priority, Priority::Creation { .. }) {
            state.writes.creates.succeed(now);
            state.writes.retries.succeed(&task.subject);
        } else if request.verb.is_write() && !matches!(purpose, Purpose::Deleted { .. }) {
            state.writes.retries.wrote(&task.subject, &request, now);
        } else {
            state.writes.retries.succeed(&task.subject);
        }

        let unconfirmed =
            if matches!(request.verb, Verb::DryRun(_)) { None } else { state.writes.unconfirmed.take(&request) };
        if let Some(write) = unconfirmed.filter(|write| write.took_effect(record)) {
            state.writes.retries.succeed(&write.subject);
            self.outputs.push(Output::Wrote { scope: scope.clone(), request: write.request, purpose: write.purpose });
        } else if request.verb.is_write() {
            self.outputs.push(Output::Wrote { scope: scope.clone(), request, purpose });
        }
    }

    fn fail(
        &mut self,
        Exchange { scope, task, step: TaskStep { request, purpose, .. }, now, .. }: Exchange<'_>,
        error: RequestError,
    ) {
        let state = self.scopes.entry(scope.clone()).or_default();
        if self.index.table(&request.source).is_none() || self.index.failure(&request.source).is_some() {
            // The watch is down, and its next list will show whether the write landed.
            state.writes.unconfirmed.take(&request);
        } else if request.verb.is_write() && (error.may_have_worked() || error.shows_stale_view()) {
            state.writes.unconfirmed.insert(UnconfirmedWrite {
                request: request.clone(),
                purpose: purpose.clone(),
                subject: task.subject.clone(),
                slot: task.slot().map(Into::into),
                since: task.slow_since.unwrap_or(now),
                may_have_worked: error.may_have_worked(),
            });
        }

        // A companion that is refused holds back only its own member, unless the refusal is about the whole namespace.
        let concerns_all = task.subject.intent == Intent::Write(Write::Create)
            || error.is_rate_limit()
            || Throttle::parse(&error.message).is_some();
        if let Some(pool) = scope.pool().filter(|_| matches!(task.priority, Priority::Creation { .. }) && concerns_all)
        {
            if purpose == Purpose::Created && error.may_have_worked() && task.slot().is_none() {
                state.writes.creates.unsettle_name(&request.id.name);
            }
            let may_yet_arrive = purpose == Purpose::Created && error.may_have_worked();
            if let Some(namespace) = self.index.namespace_for(scope, &task.subject.name)
                && request.source != Source::MemberNamespaces
                && !may_yet_arrive
            {
                state.history.namespace_vacated(&namespace.uid);
            }
            self.dispatcher.drop_waiting(scope, |task| {
                matches!(task.priority, Priority::Creation { .. }) && !task.has_made_namespace(scope)
            });
            state.writes.retries.succeed(&task.subject);
            let is_last_good = matches!(task.priority, Priority::Creation { is_last_good: true, .. });
            let sees_quota = self.index.is_synced(&Source::Quotas);
            let refusal = state.writes.creates.refuse(&error, task.slot(), is_last_good, sees_quota, now);
            if !error.may_have_worked() {
                self.outputs.push(Output::Refused { pool: pool.clone(), refusal });
            }
        } else {
            if purpose == Purpose::Marked && task.subject.intent == Intent::Write(Write::Bind) {
                state.writes.retries.fail_mark(Subject::of(&request, Write::Mark), task.subject.clone(), &error, now);
            } else {
                state.writes.retries.fail(task.subject.clone(), &error, now);
            }
            let is_news = !error.is_transient()
                && task.subject.intent != Intent::ShownElsewhere
                && state.writes.retries.last_error(&task.subject).is_some();
            if let Some(pool) = scope.pool().filter(|_| is_news) {
                self.outputs.push(Output::WriteRefused {
                    pool: pool.clone(),
                    request: request.clone(),
                    message: error.message.clone(),
                });
            }
        }
        self.outputs.push(Output::Failed { scope: scope.clone(), request, purpose, error });
    }
}

fn is_as_shown(marked: &MemberRecord, status: &Value) -> bool {
    marked.member.state == State::Ready && status["kubeconfigSecretRef"] == json!(marked.kubeconfig)
}
