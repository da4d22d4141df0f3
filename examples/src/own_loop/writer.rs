use clusterpool::{
    core::{Action, Claim, Standing},
    parts::Pool,
};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
};

use super::booking::{Booking, BookingStatus};
use crate::sandboxes::Sandbox;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub enum Error {
    Api(#[from] kube::Error),
    Object(#[from] clusterpool::ObjectError),
    Json(#[from] serde_json::Error),
}

pub struct Writer<'a> {
    pub pool: &'a Pool<'a>,
    pub sandboxes: Api<Sandbox>,
    pub bookings: Api<Booking>,
    pub booked: &'a [Booking],
}

impl Writer<'_> {
    pub async fn act(&self, action: &Action<'_>) -> Result<(), Error> {
        let (Self { pool, sandboxes, .. }, params) = (self, PatchParams::default());
        match action {
            Action::Create { .. } => {
                _ = sandboxes.create(&PostParams::default(), &serde_json::from_value(pool.new_member()?)?).await?
            }
            Action::Delete { member, .. } => _ = sandboxes.delete(&member.name, &pool.delete(member)?).await?,
            Action::Hibernate { member, .. } | Action::Resume { member, .. } => {
                let patch = pool.power(member, matches!(action, Action::Resume { .. }))?;
                sandboxes.patch(&member.name, &params, &Patch::Merge(patch)).await?;
            }
            Action::Bind { member, claim, .. } | Action::Restore { member, claim, .. } => {
                let (mark, binding) = pool.bind(member, claim)?;
                sandboxes.patch(&member.name, &params, &Patch::Merge(mark)).await?;
                self.store(claim, |status| *status = Some(BookingStatus { binding, lost: false })).await?;
            }
            Action::Expire { claim, .. } => {
                let only_that_one = Preconditions { uid: Some(claim.uid.clone()), resource_version: None };
                self.bookings.delete(&claim.name, &DeleteParams::default().preconditions(only_that_one)).await?;
            }
            _ => return Ok(()),
        }
        pool.count(action);
        Ok(())
    }

    pub async fn tell(&self, claim: &Claim, standing: &Standing<'_>) -> Result<(), Error> {
        self.store(claim, |status| {
            if let (Some(status), Standing::Bound { expires, .. } | Standing::Lost { expires, .. }) = (status, standing)
            {
                (status.binding.expires, status.lost) = (*expires, matches!(standing, Standing::Lost { .. }));
            }
        })
        .await
    }

    /// Fails if the booking has changed since it was read, so that it is never given a second sandbox.
    async fn store(&self, claim: &Claim, change: impl FnOnce(&mut Option<BookingStatus>)) -> Result<(), Error> {
        let Some(read) = self.booked.iter().find(|booking| booking.name_any() == claim.name) else { return Ok(()) };
        let mut booking = read.clone();
        change(&mut booking.status);
        if booking.status != read.status {
            self.bookings.replace_status(&claim.name, &PostParams::default(), &booking).await?;
        }
        Ok(())
    }
}
