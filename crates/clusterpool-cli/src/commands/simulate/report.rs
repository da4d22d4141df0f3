//! The figures of a run, as data and in words.

use clusterpool::core::{Policy, Slots};
use serde::Serialize;

use super::{
    claims_file::Arrival,
    fixed::Fixed,
    replay::{Outcome, Period},
};
use crate::terminal::{plain, table, time};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    claims: usize,
    served_at_once: f64,
    idle_hours: f64,
    sizes: Vec<Size>,
    pub best_fixed: Fixed,
    #[serde(skip)]
    period: Period,
    /// The smallest and largest target after the warm-up.
    #[serde(skip)]
    range: (u32, u32),
}

#[derive(Serialize)]
struct Size {
    at: String,
    size: u32,
}

pub(super) fn percent(share: f64) -> String {
    // Rounded down, so that 100% means every claim.
    format!("{:.1}%", (share * 1000.0 + 1e-9).floor() / 10.0)
}

impl Report {
    pub fn new(arrivals: &[Arrival], outcome: &Outcome, best_fixed: Fixed, period: Period) -> Self {
        let (claims, served) = outcome.count(arrivals, period);
        let in_force = outcome.sizes.partition_point(|(at, _)| *at <= period.counted_from).saturating_sub(1);
        let sizes = outcome.sizes[in_force..].iter().map(|(_, size)| *size);
        Self {
            claims,
            served_at_once: served as f64 / claims as f64,
            idle_hours: outcome.idle_seconds / 3600.0,
            sizes: outcome.sizes.iter().map(|(at, size)| Size { at: time(*at), size: *size }).collect(),
            range: (sizes.clone().min().unwrap_or(0), sizes.max().unwrap_or(0)),
            best_fixed,
            period,
        }
    }

    /// One sentence that compares the pool with the best fixed size.
    pub fn verdict(&self) -> String {
        let (served, fixed) = (percent(self.served_at_once), self.best_fixed);
        let than = format!("a fixed size of {}, which serves {}", fixed.size, percent(fixed.served_at_once));
        let change = (100.0 * (self.idle_hours / fixed.idle_hours - 1.0)).round();
        let idles = match change {
            _ if !change.is_finite() => format!("{:.1} hours, against none for", self.idle_hours),
            ..0.0 => format!("{}% less than", -change),
            1.0.. => format!("{change}% more than"),
            _ => "as much as".into(),
        };
        format!("serves {served} of claims at once, and idles {idles} {than}")
    }

    pub fn describe(&self, name: &str, policy: &Policy) -> String {
        let Period { counted_from, end, .. } = self.period;
        let days = self.period.counted_seconds(counted_from, end) / 86_400.0;
        let row = |title: &str, size: String, served: f64, idle: f64| {
            let daily = if days >= 1.0 { format!("{:.1}", idle / days) } else { "-".into() };
            vec![title.to_owned(), size, percent(served), format!("{idle:.1}"), daily]
        };
        let (least, most) = self.range;
        let size = if least == most { least.to_string() } else { format!("{least} to {most}") };
        let fixed = self.best_fixed;
        let rows = [
            ["", "SIZE", "SERVED AT ONCE", "IDLE HOURS", "A DAY"].map(String::from).into(),
            row(name, size, self.served_at_once, self.idle_hours),
            row("best fixed", fixed.size.to_string(), fixed.served_at_once, fixed.idle_hours),
        ];
        let is_capped = policy.max_size.or(policy.max_concurrent).is_some()
            || policy.shared_limit.is_some()
            || matches!(policy.slots, Slots::Inventory(_));
        format!(
            "Claims from {} to {}: {}\n\n{}\n{} {}.\n{}",
            time(counted_from),
            time(end),
            self.claims,
            table("", &rows),
            plain(name),
            self.verdict(),
            if is_capped { "The pool's caps apply to it, and not to the best fixed size." } else { "" },
        )
    }
}
