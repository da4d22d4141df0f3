//! A write has worked only if its reply shows it.

use std::sync::Arc;

use clusterpool_core::{Member, MonotonicTime, State};

use super::state::Engine;
use crate::{
    k8s::{Key, Raw},
    requests::{
        altered::is_from_another_create,
        copies,
        request::{ErrorKind, Reply, Request, RequestError, Verb},
        task::{Expect, Intent, Priority, Purpose, Task, TaskStep},
    },
    store::{Delivery, Record, Scope, Source},
};

/// One reply, with the step that it answers taken from its task.
pub(super) struct Exchange<'a> {
    pub scope: &'a Scope,
    pub task: Task,
    pub step: TaskStep,
    /// What the server warned of, beside its reply.
    pub warning: Option<String>,
    pub now: MonotonicTime,
}

impl Engine {
    /// Files the reply, and checks that it shows what was sent. Returns the object, if there is one.
    pub(super) fn read_reply(
        &mut self,
        exchange: &mut Exchange<'_>,
        reply: Reply,
    ) -> Result<Option<Arc<Record>>, RequestError> {
        let raw = match reply {
            Reply::Object(raw) => Some(raw),
            Reply::Gone => None,
            Reply::Failed(error) => {
                self.abandon(&exchange.step.request);
                return if exchange.step.tolerates(&error) { Ok(None) } else { Err(error) };
            }
        };
        let record = self.file(exchange, raw.as_ref())?;
        self.check_for_leftover(&exchange.step.request, raw.as_ref())?;
        copies::fill(&exchange.step, &mut exchange.task, raw.as_ref(), &self.reader.config.domain)?;
        self.check_for_altered_member(exchange, raw.as_ref())?;
        if let Some(raw) = &raw {
            self.discard_if_spoilt(exchange, raw);
            let was_unlabelled = self.handle_unlabelled(exchange, raw)?;
            if matches!(exchange.step.expect, Some(Expect::Absent)) && !was_unlabelled {
                return Err(RequestError::new(
                    ErrorKind::Outdated,
                    format!("{} is still there", exchange.step.request.id),
                ));
            }
        }
        let sent = exchange.step.request.verb.metadata_sent().zip(raw.as_ref());
        if let Some(lacking) = sent.and_then(|(sent, raw)| self.reader.config.domain.first_not_stored(sent, &raw.meta))
        {
            let message = format!("the {lacking} was not stored as sent: does a mutating webhook change it?");
            return Err(RequestError::new(ErrorKind::NotStored, message));
        }
        exchange.step.check(record.as_deref(), exchange.task.steps.is_empty())?;
        Ok(record)
    }

    /// Deletes a companion, namespace, grant or rule that we made and that was not stored as sent. No watch would show it as ours,
    /// and it would be in the way of the next try.
    fn discard_if_spoilt(
        &mut self,
        Exchange { scope, task, step: TaskStep { request, .. }, .. }: &Exchange<'_>,
        raw: &Raw,
    ) {
        let unconfirmed = self.scopes.get(*scope).and_then(|state| state.writes.unconfirmed.get(request));
        let domain = &self.reader.config.domain;
        let (Verb::Create(sent), false) = (
            unconfirmed.map_or(&request.verb, |write| &write.request.verb),
            matches!(request.source, Source::Members(_)),
        ) else {
            return;
        };
        // A provisioner may make an object of the same name and owner, but never with a key of ours.
        let has_our_key = || {
            [&raw.meta.labels, &raw.meta.annotations].into_iter().flatten().flatten().any(|(key, _)| domain.owns(key))
        };
        let has_our_owner = || {
            raw.meta
                .owner_references
                .iter()
                .flatten()
                .any(|owner| sent["metadata"]["ownerReferences"][0]["uid"] == owner.uid)
        };
        let is_ours = request.verb.is_write() || (has_our_key() && has_our_owner());
        if is_ours && domain.first_not_stored(sent, &raw.meta).is_some() {
            let delete = Request {
                uid: raw.meta.uid.as_deref().map(Into::into),
                ..Request::new(request.source.clone(), request.id.clone(), Verb::Delete)
            };
            let discard = Task::new(Priority::Background, delete, Purpose::Routine("NotStored")).about(Intent::Confirm);
            self.dispatcher.resume(scope, Task { slow_since: task.slow_since, ..discard });
        }
    }

    /// A Secret with no owner was put there on purpose, and so was a companion.
    fn check_for_leftover(&self, request: &Request, raw: Option<&Raw>) -> Result<(), RequestError> {
        let Some(meta) = raw.filter(|_| request.source == Source::Leftovers).map(|raw| &raw.meta) else {
            return Ok(());
        };
        let is_companion = self.reader.config.domain.find(meta.labels.as_ref(), Key::MADE_FOR).is_some();
        if is_companion || meta.owner_references.as_ref().is_none_or(Vec::is_empty) {
            return Ok(());
        }
        let message = format!(
            "Secret {} of the slot's last member is still there, and a new member would take it over",
            request.id.name
        );
        Err(RequestError::new(ErrorKind::Leftover, message))
    }

    fn abandon(&mut self, Request { source, id, .. }: &Request) {
        if let Some(table) = self.index.table_mut(source) {
            table.abandon_request(id);
        }
    }

    /// Lays the reply over the watch.
    fn file(&mut self, exchange: &Exchange<'_>, raw: Option<&Raw>) -> Result<Option<Arc<Record>>, RequestError> {
        let request @ Request { source, id, verb, .. } = &exchange.step.request;
        let Some(table) = self.index.table_mut(source) else {
            return Err(RequestError::not_sent("its watch has ended".into()));
        };
        if matches!(verb, Verb::DryRun(_)) {
            table.abandon_request(id);
            return Ok(None);
        }
        if table.overlaps_list(id) {
            self.abandon(request);
            return Err(RequestError::new(ErrorKind::NoAnswer, "the answer came too late"));
        }
        let record = raw
            .and_then(|raw| {
                self.reader.read_as(
                    Delivery { is_news: matches!(verb, Verb::Create(_)), parsed: None },
                    source,
                    raw,
                    table.get(id).map(Arc::as_ref),
                    exchange.now,
                )
            })
            .map(Arc::new);
        if let Some(change) = table.finish_request(id, record.clone()) {
            if verb.is_write() {
                self.note_if_claim_ended(&change);
            }
            self.changed(source, &change, exchange.now);
        }
        Ok(record)
    }

    fn check_for_altered_member(
        &mut self,
        Exchange { scope, task, step, now, .. }: &mut Exchange<'_>,
        raw: Option<&Raw>,
    ) -> Result<(), RequestError> {
        let (request, domain) = (&step.request, &self.reader.config.domain);
        let Some(pool) = scope
            .pool()
            .filter(|_| matches!(request.source, Source::Members(_)) && !matches!(request.verb, Verb::DryRun(_)))
        else {
            return Ok(());
        };
        let state = self.scopes.entry((*scope).clone()).or_default();
        if state.writes.altered.settle(domain, &request.id.name, raw) {
            task.steps.clear();
            // If something deletes altered members, the next must not come at once.
            if let Some(planned) = state.memory.planned.as_ref().filter(|_| raw.is_none()) {
                state.history.note_removed(
                    Member::new(&*request.id.name, State::Provisioning, *now).with_version(planned.version.clone()),
                );
            }
            return Ok(());
        }
        let unconfirmed = state.writes.unconfirmed.get(request).filter(|write| {
            write.may_have_worked && !raw.is_some_and(|raw| is_from_another_create(domain, &write.request, raw))
        });
        let written = if request.verb.is_write() { Some(request) } else { unconfirmed.map(|write| &write.request) };
        let message = match written.zip(raw) {
            Some((written, raw)) if written.verb.metadata_sent().is_some() => {
                state.writes.altered.check(domain, pool, written, raw)
            }
            _ => None,
        };
        if let Some(message) = message {
            state.writes.unconfirmed.take(request);
            return Err(RequestError::new(ErrorKind::NotStored, message));
        }
        if task.steps.is_empty()
            && task.subject.intent == Intent::ShownElsewhere
            && state.writes.altered.contains(&request.id.name)
        {
            return Err(RequestError::new(ErrorKind::NotStored, "it is still not as it was sent"));
        }
        Ok(())
    }
}
