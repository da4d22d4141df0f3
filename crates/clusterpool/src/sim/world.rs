//! A server, its controllers and a judge, and every move that can be made among them.

use std::sync::Arc;

use chrono::TimeDelta;
use clusterpool_core::{Time, unstable::Cause};
use serde_json::{Value, json};

use super::{
    admission::Loss,
    fixtures::{CLAIM, COMPANION, COPY, MEMBER, POOL, kind_of},
    inside::Insides,
    judge::{Judge, Verdict, check_marked_delete, length, require},
    namespaces,
    node::{Flight, Node, Shard},
    server::{HOME, Objects, Stored, key_name},
    teams,
};
use crate::{
    k8s::Id,
    probe::job::ProbeJob,
    requests::request::{ErrorKind, Reply, Request, RequestError, Verb},
    store::Source,
};

pub const START: i64 = 1_800_000_000;

#[derive(Debug, Clone, Hash)]
pub struct World {
    pub server: Objects,
    pub nodes: Vec<Node>,
    pub standby: Option<Node>,
    pub judge: Judge,
    pub insides: Insides,
    pub now: Time,
    starts: u64,
    /// The last state of each deleted object, for [`Node::known`].
    graves: Vec<Arc<Stored>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Move {
    Plan(usize),
    Deliver(usize, Source),
    /// The watch is cut and its backlog lost, as after a 410.
    Relist(usize, Source),
    /// The server gets one of the node's requests.
    Serve(usize, usize, Fate),
    /// The node gets the reply.
    Land(usize, usize),
    /// The node starts the probes that are due.
    Probe(usize),
    /// One of its probes ends, well or with this cause.
    Answer(usize, usize, Option<Cause>),
    /// Requests that the server has not yet got are lost with the process.
    Crash(usize),
    StartStandby,
    DeliverToStandby(Source),
    /// The only controller dies, and the standby takes over. It lists a kind with up to this many members again.
    TakeOver(usize),
    Wait(TimeDelta),
    /// Users and the provisioner write with these.
    Create(&'static str, Value),
    Patch(&'static str, Arc<str>, Value),
    Report(Arc<str>, Value),
    /// A team writes its own claim's metadata, then its status.
    Forge(Arc<str>, Value, Value),
    /// A companion gets this condition.
    Conclude(Arc<str>, &'static str),
    Delete(&'static str, Arc<str>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Answered,
    Refused(u16),
    /// Admission refuses it, in these words.
    Denied(&'static str),
    /// A webhook changes it, and the server stores that.
    Altered(Loss),
    /// It takes effect, its reply is lost, and the client sends it again by itself.
    SentTwice,
    RequestLost,
    ReplyLost,
}

impl Move {
    pub fn pool(name: &str, spec: &Value) -> Self {
        let metadata = json!({"name": name, "labels": {"any": "yes", "shard": name}});
        Self::Create(
            POOL,
            json!({"apiVersion": "clusterpool.rs/v1alpha1", "kind": POOL, "metadata": metadata, "spec": spec}),
        )
    }

    pub fn claim(name: &str, spec: &Value) -> Self {
        Self::Create(CLAIM, json!({"metadata": {"name": name}, "spec": spec}))
    }

    /// Deletes a companion or a copy whose owner is gone. The controller does too, but not for a kind that it no longer watches.
    /// Also tends the namespaces of members.
    pub fn collect_garbage(server: &Objects) -> Option<Self> {
        let exists = |uid: &str| server.of(MEMBER).chain(server.of(POOL)).any(|owner| owner.uid() == uid);
        let mut orphans = server
            .of(COMPANION)
            .filter(|companion| companion.own_namespace().is_none())
            .filter(|companion| !companion.raw.meta.owner_references.iter().flatten().any(|owner| exists(&owner.uid)));
        let are_watched = server.of(POOL).any(|pool| pool.value["spec"]["claimsFrom"].is_array());
        let mut copies = server.of(COPY).filter(|copy| {
            !are_watched
                && server.of(CLAIM).all(|claim| Some(claim.uid()) != copy.tag("claim-uid") || claim.raw.is_deleting())
        });
        let orphan = orphans.next().or_else(|| copies.next());
        orphan.map(|orphan| Self::Delete(orphan.key.0, orphan.key.1.clone())).or_else(|| namespaces::next_move(server))
    }

    /// Completes a companion that is awaited.
    pub fn complete_companion(server: &Objects) -> Option<Self> {
        let mut running =
            server.of(COMPANION).filter(|it| it.tag("wait-for").is_some() && it.value["status"].is_null());
        running.next().map(|companion| Self::Conclude(companion.key.1.clone(), "Complete"))
    }

    /// What a sound provisioner would do next for a member.
    pub fn provision(member: &Stored) -> Option<Self> {
        let phase = if member.value["spec"]["asleep"] == true { "Asleep" } else { "Running" };
        let name = member.key.1.clone();
        match member.status("phase") {
            _ if member.raw.is_deleting() => Some(Self::Patch(MEMBER, name, json!({"metadata": {"finalizers": null}}))),
            Some(reported) if reported == phase || reported == "Failed" => None,
            _ => Some(Self::Report(name, json!({"phase": phase}))),
        }
    }
}

impl World {
    pub fn new(controllers: u64) -> Self {
        let now = Time::from_timestamp(START, 0).unwrap();
        // Promises 3 and 4 are made for one active controller.
        let nodes = (0..controllers).map(|seed| Node::start(seed, controllers == 1, None, now)).collect();
        Self {
            server: Objects::default(),
            nodes,
            standby: None,
            judge: Judge::default(),
            insides: Insides::default(),
            now,
            starts: controllers,
            graves: Vec::new(),
        }
    }

    pub fn sharded(shards: [Shard; 2]) -> Self {
        let world = Self::new(2);
        let nodes =
            shards.into_iter().zip(0..).map(|(shard, seed)| Node::start(seed, false, Some(shard), world.now)).collect();
        Self { nodes, ..world }
    }

    pub fn make(&mut self, step: &Move) -> Verdict {
        self.judge.builds.note(step);
        self.make_unchecked(step)?;
        // A second controller hears of the first one's mark only when its watch does.
        let [node] = &self.nodes[..] else { return Ok(()) };
        let is_marked = |uid: &str| self.server.of(MEMBER).any(|it| it.uid() == uid && it.tag("claim-uid").is_some());
        let probed = node.calls.iter().find(|call| node.known.is_some() && is_marked(&call.uid));
        require(probed.is_none(), || format!("a member is visited after its bind: {probed:?}"))
    }

    fn make_unchecked(&mut self, step: &Move) -> Verdict {
        let now = self.now;
        match step {
            Move::Plan(node) => {
                self.nodes[*node].plan(now);
                let mut latest = self.nodes[*node].bases.iter().filter_map(|(pool, bases)| Some((pool, bases.last()?)));
                return latest.try_for_each(|(pool, basis)| basis.check_target(pool));
            }
            Move::Deliver(node, source) => {
                self.nodes[*node].next_change(source).into_iter().for_each(|next| self.judge.excuses.note_member(next));
                self.nodes[*node].deliver(source, &self.server, now);
            }
            Move::StartStandby => self.start_standby(),
            Move::DeliverToStandby(source) => self.deliver_to_standby(source),
            Move::TakeOver(most_to_list) => self.take_over(*most_to_list),
            Move::Relist(node, source) => self.nodes[*node].relist(source, now),
            Move::Serve(node, flight, fate) => return self.serve(*node, *flight, *fate),
            Move::Land(node, flight) => {
                let Flight { request, reply, was_altered, .. } = &self.nodes[*node].flights[*flight];
                if *was_altered || matches!(reply, Some(Reply::Failed(_))) {
                    self.judge.excuses.note_failed_request(&self.server, kind_of(&request.source), request, now);
                }
                self.nodes[*node].land(*flight, now);
            }
            Move::Probe(node) => self.nodes[*node].pump(now),
            Move::Answer(node, call, failure) => {
                let call = self.nodes[*node].calls.remove(*call);
                let report = self.insides.answer(&call, *failure)?;
                if failure.is_some() || matches!(call.probe.job, ProbeJob::Check(_)) {
                    self.judge.excuses.note_probe(&call.uid, failure.is_none(), now);
                }
                self.nodes[*node].hear(call, report, now);
            }
            Move::Forge(claim, patch, status) => {
                self.write(CLAIM, claim, Verb::Patch(patch.clone()));
                self.write(CLAIM, claim, Verb::PatchStatus(status.clone()));
            }
            Move::Conclude(name, condition) => {
                let status = json!({"conditions": [{"type": condition, "status": "True", "message": "so it went"}]});
                self.write(COMPANION, name, Verb::PatchStatus(status));
            }
            Move::Crash(node) => {
                let (is_judged, shard) = (self.nodes[*node].known.is_some(), self.nodes[*node].shard);
                self.nodes[*node] = Node::start(self.next_seed(), is_judged, shard, now);
            }
            Move::Wait(time) => self.now += *time,
            Move::Create(kind, object) => {
                self.write(kind, object["metadata"]["name"].as_str().unwrap(), Verb::Create(object.clone()))
            }
            Move::Patch(kind, name, patch) => self.write(kind, name, Verb::Patch(patch.clone())),
            Move::Report(name, status) => self.write(MEMBER, name, Verb::PatchStatus(status.clone())),
            Move::Delete(kind, name) => self.write(kind, name, Verb::Delete),
        }
        Ok(())
    }

    pub fn write(&mut self, kind: &'static str, name: &str, verb: Verb) {
        let (namespace, name) = name.split_once('/').unwrap_or((HOME, name));
        self.apply(kind, &Request::new(Source::Pools, Id::new(namespace, name), verb));
    }

    /// For the names that a new controller draws.
    pub fn next_seed(&mut self) -> u64 {
        self.starts += 1;
        self.starts - 1
    }

    pub fn apply(&mut self, kind: &'static str, request: &Request) -> (Reply, Option<Arc<Stored>>) {
        let (reply, change) = self.server.serve(kind, request, self.now);
        if let Some(change) = &change {
            self.nodes.iter_mut().chain(&mut self.standby).for_each(|node| node.enqueue(change));
            self.judge.excuses.note_member(change);
            if kind == POOL {
                self.judge.excuses.note_pool(change);
                self.judge.versions.note_pool(&self.server, change);
            }
            if !change.is_forged {
                self.judge.versions.note(change);
            }
            self.graves.extend((change.is_gone && self.nodes[0].known.is_some()).then(|| change.clone()));
        }
        (reply, change)
    }

    fn serve(&mut self, node: usize, flight: usize, fate: Fate) -> Verdict {
        let failed = |kind| Reply::Failed(RequestError::new(kind, format!("{fate:?}")));
        let request = self.nodes[node].flights[flight].request.clone();
        let key = (kind_of(&request.source), key_name(&request.id));
        let was_deleting = self.server.latest(&key).is_some_and(|stored| stored.raw.is_deleting() && !stored.is_gone);
        let was_marked = self.server.latest(&key).is_some_and(|it| it.holder().or(it.tag("claim-uid")).is_some());
        let (reply, change) = match fate {
            _ if namespaces::is_refused(&self.server, &request) => (failed(ErrorKind::Status(403)), None),
            Fate::Answered => self.apply(key.0, &request),
            Fate::ReplyLost => (failed(ErrorKind::NoAnswer), self.apply(key.0, &request).1),
            Fate::Altered(loss) => self.apply(key.0, &loss.inflict(&request)),
            Fate::SentTwice => {
                let change = self.apply(key.0, &request).1;
                (self.apply(key.0, &request).0, change)
            }
            Fate::RequestLost => (failed(ErrorKind::NoAnswer), None),
            Fate::Denied(words) => (Reply::Failed(RequestError::new(ErrorKind::Status(403), words)), None),
            Fate::Refused(code) => (failed(ErrorKind::Status(code)), None),
        };

        let node = &mut self.nodes[node];
        let is_answered = !matches!(reply, Reply::Failed(_));
        // A write that changes nothing still returns the object.
        let was_read = is_answered && !matches!(request.verb, Verb::DryRun(_));
        node.flights[flight].reply = Some(reply);
        node.flights[flight].was_altered = matches!(fate, Fate::Altered(Loss::Annotations | Loss::Metadata));
        if let Some(known) = node.known.as_mut().filter(|_| was_read || change.is_some()) {
            // "Not found" tells of the object that it knew when it asked. Any later one may be newer than the answer.
            let knew = node.flights[flight].knew.as_ref().map(|stored| stored.uid());
            let grave = || self.graves.iter().find(|grave| Some(grave.uid()) == knew);
            let news =
                change.as_ref().or(self.server.latest(&key).filter(|stored| !stored.is_gone)).or_else(grave).cloned();
            // What others have written is known only once the reply lands, and an slow pool may be planned before.
            let may_bring_news =
                request.resource_version.is_none() && matches!(request.verb, Verb::Get | Verb::Patch(_));
            if key.0 == CLAIM || may_bring_news {
                node.flights[flight].news = news.filter(|_| is_answered);
            } else if let Some(stored) = news {
                known.learn(&stored);
            }
        }
        let Some(new) = change.filter(|_| !was_deleting) else { return Ok(()) };

        // Any other write to a claim leaves its status as it was, which may be as its team forged it.
        if key.0 != CLAIM || matches!(request.verb, Verb::PatchStatus(_)) {
            self.judge.check_safety(&self.server, &new, self.now)?;
        }
        teams::check_told(&self.server, &new)?;
        namespaces::check_write(&self.server, node, &new)?;
        if key.0 == MEMBER && matches!(request.verb, Verb::Create(_)) {
            self.judge.builds.check_one_more()?;
            self.insides.note_created(&self.server, &new);
        }
        if key.0 == MEMBER && !was_marked && new.tag("claim-uid").is_some() && !self.judge.was_shown(new.uid()) {
            self.insides.check_marked(&self.server, &new, &node.passed)?;
            let bases = node.bases.get(new.tag("pool").unwrap_or_default());
            let planned = bases.and_then(|bases| bases.first()).map_or(self.now, |basis| basis.planned);
            let may_be_written_off = |held: &Stored| self.judge.excuses.may_be_written_off(held.name(), planned);
            teams::check_marked(&self.server, &new, node.known.is_some(), may_be_written_off)?;
        }
        if key.0 == MEMBER && new.raw.is_deleting() {
            check_marked_delete(&self.server, &new, self.now)?;
        }
        if key.0 == MEMBER {
            let is_slow = node.engine.is_slow(&request);
            let unserved =
                node.flights.iter().filter(|flight| flight.reply.is_none() && node.engine.is_slow(&flight.request));
            let creating = length(unserved.filter(|flight| {
                kind_of(&flight.request.source) == MEMBER
                    && matches!(flight.request.verb, Verb::Create(_))
                    && flight.request.id.name.starts_with(new.tag("pool").unwrap_or("-"))
            }));
            let bases = node.bases.get(new.tag("pool").unwrap_or_default()).map_or(&[][..], Vec::as_slice);
            // An slow write may come from any plan since it was first made. Any other comes from the last.
            let mut verdicts = bases.iter().rev().take(if is_slow { usize::MAX } else { 1 }).map(|basis| {
                if let (Verb::Create(_), Some(known)) = (&request.verb, &node.known)
                    && !self.judge.excuses.were_limits_edited_twice_since(&basis.objects)
                {
                    super::sharing::check_created(&basis.objects, known, &self.server, &new)?;
                }
                self.judge.check_budgets(basis, &self.server, &new, if is_slow { 0 } else { creating }, self.now)
            });
            verdicts.next().unwrap_or(Ok(())).or_else(|broken| verdicts.find(Result::is_ok).unwrap_or(Err(broken)))?;
            // A patch with no precondition returns whatever else has changed too, which no plan had seen.
            if request.resource_version.is_some() || !matches!(request.verb, Verb::Patch(_)) {
                for basis in node.bases.values_mut().filter_map(|bases| bases.last_mut()) {
                    basis.objects.learn(&new);
                }
            }
        }
        Ok(())
    }

    /// A move in words, before it is made.
    pub fn describe(&self, step: &Move) -> String {
        if let Move::Answer(node, call, failure) = step {
            return format!(
                "controller {node}: visit to {} ({failure:?})",
                self.nodes[*node].calls[*call].probe.ticket.member
            );
        }
        let Move::Serve(node, flight, fate) = step else { return format!("{step:?}") };
        let request = &self.nodes[*node].flights[*flight].request;
        let body = request.body().unwrap_or_default();
        format!(
            "controller {node}: {} {} {} ({fate:?}) {body}",
            request.verb.as_str(),
            kind_of(&request.source),
            key_name(&request.id)
        )
    }
}
