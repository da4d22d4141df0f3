//! `MembersHealthy`: everything that needs a person's attention, whether or not it holds the pool back.

use super::findings::{Findings, names};
use crate::{Condition, Write, conditions::MEMBERS_HEALTHY, reasons, status::some_names};

pub(super) fn members_healthy(findings: &Findings<'_, '_>) -> Condition {
    let Findings { pool, members, claims, .. } = findings;
    let suspects = members.unclaimed.iter().filter(|entry| entry.troubled).map(|entry| entry.member);
    let unreadable: Vec<_> = suspects.chain(members.claimed()).filter(|member| member.unreadable).collect();
    let mut troubles = Vec::new();
    if let Some(first) = unreadable.first() {
        let cause = first.message.as_deref().unwrap_or_default();
        troubles.push((reasons::UNREADABLE, format!("cannot read {} ({cause})", names(unreadable.iter().copied()))));
    }
    troubles.extend(strays(findings).map(|message| (reasons::NOT_STORED, message)));
    troubles.extend(findings.hindered(|write| write != Write::Create));

    let lapsed = members.unclaimed.iter().filter(|entry| entry.lapsed).map(|entry| entry.member);
    let ownerless = pool.observed.companions.iter().filter(|companion| companion.restored);
    let kept = [
        (reasons::READINESS_LOST, "timed out, and kept until a replacement has worked", names(lapsed)),
        (reasons::CLAIM_MISSING, "kept, since their claims may yet be restored", names(claims.kept.iter().copied())),
        (
            reasons::MARK_MISSING,
            "kept, since claims name them, though they have no mark",
            names(pool.observed.named_members.iter().copied()),
        ),
        (
            reasons::MEMBER_MISSING,
            "companions kept, since their members may yet be restored",
            some_names(ownerless.map(|companion| companion.name.as_str())),
        ),
    ];
    for (reason, why, names) in kept.into_iter().filter(|(.., names)| !names.is_empty()) {
        troubles.push((reason, format!("{why}: {names}")));
    }

    let Some((reason, _)) = troubles.first() else {
        return Condition::new(MEMBERS_HEALTHY, true, reasons::HEALTHY, "no member needs attention");
    };
    let messages: Vec<_> = troubles.iter().map(|(_, message)| message.as_str()).collect();
    Condition::new(MEMBERS_HEALTHY, false, reason, messages.join("; "))
}

pub(super) fn strays(findings: &Findings<'_, '_>) -> Option<String> {
    let strays = &findings.pool.observed.strays;
    let names = some_names(strays.iter().map(|stray| stray.name.as_str()));
    Some(format!("{}; no member is built until these are mended or deleted: {names}", strays.first()?.message))
}
