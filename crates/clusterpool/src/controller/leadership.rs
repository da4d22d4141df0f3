//! Tells the host whether this replica is the one that writes.

use tokio::{sync::watch, time::timeout_at};

use super::leader::Fence;

/// Says whether a [`Controller`](crate::Controller) leads, so that the host's own writes can follow it. Clones share
/// the answer. With no [`LeaderElection`](crate::LeaderElection), a controller leads for as long as it runs.
///
/// ```
/// # async fn own_work() {}
/// # async fn host(leadership: clusterpool::Leadership) {
/// loop {
///     leadership.gained().await;
///     tokio::select! {
///         () = leadership.lost() => {}
///         () = own_work() => break,
///     }
/// }
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Leadership(watch::Sender<Role>);

#[derive(Debug, Clone)]
pub(super) enum Role {
    /// Watches, to be ready, and writes nothing.
    Standby,
    Leader(Option<Fence>),
}

impl Role {
    pub fn may_write(&self) -> bool {
        matches!(self, Self::Leader(fence) if fence.as_ref().is_none_or(Fence::is_open))
    }
}

impl Leadership {
    pub(super) fn new() -> Self {
        Self(watch::Sender::new(Role::Standby))
    }

    /// Whether it leads now. This turns false before another replica can take the Lease, even if the controller stalls.
    pub fn is_leader(&self) -> bool {
        self.0.borrow().may_write()
    }

    /// Resolves once it leads, which may be at once.
    pub async fn gained(&self) {
        _ = self.0.subscribe().wait_for(Role::may_write).await;
    }

    /// Resolves once it does not lead, which may be at once.
    pub async fn lost(&self) {
        let mut roles = self.0.subscribe();
        loop {
            let role = roles.borrow_and_update().clone();
            match role {
                _ if !role.may_write() => return,
                // A controller that has stalled tells nobody that its time is up.
                Role::Leader(Some(fence)) => _ = timeout_at(fence.deadline(), roles.changed()).await,
                _ => _ = roles.changed().await,
            }
        }
    }

    pub(super) fn hold(&self, role: Role) -> Term<'_> {
        self.0.send_replace(role);
        Term(self)
    }
}

/// Ends a role however its driver stops, even if the future is dropped.
pub(super) struct Term<'a>(&'a Leadership);

impl Drop for Term<'_> {
    fn drop(&mut self) {
        self.0.0.send_replace(Role::Standby);
    }
}
