//! Chooses which request of the passes under way is sent next, within bounds.

use std::collections::{BTreeMap, VecDeque};

use super::{
    request::Request,
    task::{Lane, Task},
};
use crate::{
    cache::{Index, Scope, Source},
    k8s::Id,
};

const MOST_URGENT: usize = 32;
const MOST_URGENT_FOR_A_POOL: usize = 16;
const MOST_BACKGROUND: usize = 16;
const MOST_BACKGROUND_FOR_A_POOL: usize = 4;

/// Names a request in flight. An object has at most one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Ticket {
    source: Source,
    id: Id,
    pub(super) scope: Scope,
}

#[derive(Debug, Clone, Default, Hash)]
pub(super) struct Dispatcher {
    passes: BTreeMap<Scope, Pass>,
    /// The scopes with a pass, in the order that they next get to send.
    turns: VecDeque<Scope>,
    load: Load,
}

#[derive(Debug, Clone, Default, Hash)]
struct Pass {
    waiting: VecDeque<Task>,
    in_flight: BTreeMap<Ticket, Task>,
}

/// Requests in flight.
#[derive(Debug, Clone, Default, Hash)]
struct Load {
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

impl Dispatcher {
    pub fn begin_pass(&mut self, scope: &Scope, tasks: Vec<Task>) {
        self.passes.insert(scope.clone(), Pass { waiting: tasks.into(), in_flight: BTreeMap::new() });
        self.turns.push_front(scope.clone());
    }

    pub fn is_serving_claims(&self) -> bool {
        self.load.urgent > 0
    }

    /// The next request that the bounds and its table admit. A table that has failed admits all, so that they fail.
    pub fn next(&mut self, index: &Index) -> Option<(Ticket, Request)> {
        for _ in 0..self.turns.len() {
            let scope = self.turns.front()?.clone();
            self.turns.rotate_left(1);
            let pass = self.passes.get_mut(&scope)?;
            let may_send = |task: &Task| {
                let Some(Request { source, id, .. }) = task.next_request() else { return false };
                self.load.admits(&task.lane, pass.in_flight.len())
                    && index.table(source).is_some_and(|table| table.admits(id))
            };
            let Some(position) = pass.waiting.iter().position(may_send) else { continue };
            let task = pass.waiting.remove(position)?;
            let request = task.next_request()?.clone();
            let ticket = Ticket { source: request.source.clone(), id: request.id.clone(), scope };
            *self.load.of(&task.lane) += 1;
            pass.in_flight.insert(ticket.clone(), task);
            return Some((ticket, request));
        }
        None
    }

    /// Hands over the task whose request has been answered.
    pub fn take(&mut self, ticket: &Ticket) -> Option<Task> {
        let task = self.passes.get_mut(&ticket.scope)?.in_flight.remove(ticket)?;
        *self.load.of(&task.lane) -= 1;
        Some(task)
    }

    /// Takes back a task that has more steps. It goes before those that have not begun.
    pub fn resume(&mut self, scope: &Scope, task: Task) {
        if let Some(pass) = self.passes.get_mut(scope) {
            pass.waiting.push_front(task);
        }
    }

    pub fn has_request_in_flight(&self, scope: &Scope) -> bool {
        self.passes.get(scope).is_some_and(|pass| !pass.in_flight.is_empty())
    }

    /// Drops the matching tasks that have no request in flight, even those between two steps.
    pub fn drop_waiting(&mut self, scope: &Scope, is_dropped: impl Fn(&Lane) -> bool) {
        if let Some(pass) = self.passes.get_mut(scope) {
            pass.waiting.retain(|task| !is_dropped(&task.lane));
        }
    }

    /// Returns whether that ended a pass.
    pub fn end_pass_if_done(&mut self, scope: &Scope) -> bool {
        let is_done = self.passes.get(scope).is_some_and(|pass| pass.waiting.is_empty() && pass.in_flight.is_empty());
        if is_done {
            self.passes.remove(scope);
            self.turns.retain(|other| other != scope);
        }
        is_done
    }
}
