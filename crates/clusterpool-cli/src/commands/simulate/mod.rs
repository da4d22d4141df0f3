//! Replays a file of claims against pools, through the controller's own `plan`.

mod chart;
mod claims_file;
mod dates;
mod fixed;
mod numbers;
mod pool;
mod pool_column;
mod replay;
mod report;
mod run;
mod several;
mod svg;
mod timeline;

use std::{
    fs,
    path::PathBuf,
    time::{Duration as StdDuration, Instant},
};

use anyhow::{Context, ensure};
use chrono::TimeDelta;
use clusterpool::{api::Duration, core::Time};
use jiff::tz::TimeZone;

use self::{
    dates::{DateOrder, Dates},
    pool::Pool,
    replay::{Outcome, Period},
    report::Report,
    run::Run,
    timeline::Timeline,
};
use crate::{
    args::Global,
    settings::Settings,
    terminal::{Progress, age, note, plain, print, print_data},
};

const LONGEST_BUILD: TimeDelta = TimeDelta::hours(24);
/// A run that is over sooner shows no progress.
const PROGRESS_AFTER: StdDuration = StdDuration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders that hold the pools, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// The one pool to show, if the files hold several
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// A CSV file with the column arrival, and perhaps hold_seconds and pool. At most 1,000,000 claims over 10 years
    #[arg(long, value_name = "FILE")]
    claims: PathBuf,
    /// How long a member takes to build, up to 24h
    #[arg(long, value_name = "DURATION")]
    build_time: Duration,
    /// Leave this much time after the first claim out of the figures, as 168h for a pool that has to learn
    #[arg(long, value_name = "DURATION", value_parser = warm_up, default_value = "0s")]
    warm_up: TimeDelta,
    /// How to read a date such as 03/04/2026 or 26/03/04
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The zone of arrivals that give none
    #[arg(long, value_name = "ZONE", value_parser = dates::time_zone, default_value = "UTC")]
    time_zone: TimeZone,
    /// Also draw the run in this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

fn warm_up(text: &str) -> anyhow::Result<TimeDelta> {
    if matches!(text, "0" | "0s" | "0m" | "0h") { Ok(TimeDelta::zero()) } else { whole_seconds(text.parse()?) }
}

/// Rounds up, since Kubernetes dates claims in whole seconds.
fn whole_seconds(duration: Duration) -> anyhow::Result<TimeDelta> {
    let seconds = StdDuration::from(duration).as_nanos().div_ceil(1_000_000_000);
    Ok(TimeDelta::seconds(seconds.try_into()?))
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let build_time = whole_seconds(args.build_time)?;
    ensure!(build_time <= LONGEST_BUILD, "--build-time is above the limit of {}", age(LONGEST_BUILD));
    let pools = pool::read(global, args)?;
    let names: Vec<_> = pools.iter().map(Pool::full_name).collect();
    let dates = Dates { order: args.date_order, zone: args.time_zone.clone() };
    let claims = claims_file::read(&args.claims, dates, &names)?;
    let (first, last) = claims.first().zip(claims.last()).context("there are no claims")?;
    let span = last.at - first.at;
    ensure!(args.warm_up <= span, "--warm-up leaves no claim to count: the claims span only {}", age(span));
    let period = Period { start: first.at, counted_from: first.at + args.warm_up, end: last.at };
    let mut arrivals = vec![Vec::new(); pools.len()];
    let only_pool = first.pool.map_or_else(|| pool::choose(&pools, args.pool.as_deref()), Ok)?;
    for claim in &claims {
        arrivals[claim.pool.unwrap_or(only_pool)].push(*claim);
    }
    if pools.iter().zip(&arrivals).any(|(pool, claims)| pool.lacks_holds(claims)) {
        note(
            "note: the claims end at once, so they take no room under the pool's cap. Give them a column hold_seconds, or \
             give the pool a claimLifetime.default",
        );
    }
    let run = Run { pools: &pools, arrivals: &arrivals, build_time, period };

    if pools.len() > 1 && args.pool.is_none() {
        ensure!(args.svg.is_none(), "--svg draws one pool, so choose it with --pool");
        let report = several::Report::new(&run, progress(period))?;
        return global.output.map_or_else(|| print(&report.describe()), |format| print_data(format, &report));
    }
    let place = pool::choose(&pools, args.pool.as_deref())?;
    // Without the claims of the other pools, there is nothing to say of their part in a shared limit.
    let group = if first.pool.is_some() { run.group_of(place) } else { vec![place] };
    let outcomes = run.replay(&group, &mut progress(period))?;
    let outcome = group.iter().zip(outcomes).find_map(|(other, outcome)| (*other == place).then_some(outcome));
    show_one_pool(global, args, &run, place, &outcome.unwrap_or_default())
}

fn show_one_pool(global: &Global, args: &Args, run: &Run<'_>, place: usize, outcome: &Outcome) -> anyhow::Result<()> {
    let (Pool { name, policy, .. }, arrivals) = (&run.pools[place], &run.arrivals[place]);
    let Run { build_time, period, .. } = *run;
    ensure!(
        arrivals.last().is_some_and(|last| last.at >= period.counted_from),
        "no claim that counts is for {}",
        plain(name)
    );
    let depths = fixed::depths(arrivals, build_time);
    let goal = policy.autoscale.map_or(fixed::USUAL_GOAL, |autoscale| autoscale.served_at_once);
    let best_fixed = fixed::best(arrivals, &depths, build_time, period, goal);
    let report = Report::new(arrivals, outcome, best_fixed, period);
    let timeline = |columns| Timeline::new(arrivals, &depths, outcome, period, columns);

    if let Some(path) = &args.svg {
        let picture = svg::draw(name, &report, &timeline(svg::COLUMNS));
        fs::write(path, picture).with_context(|| format!("cannot write {}", path.display()))?;
    }
    match global.output {
        Some(format) => print_data(format, &report),
        None => print(&format!("{}\n{}", chart::draw(&timeline(chart::COLUMNS)), report.describe(name, policy))),
    }
}

/// Says how far a long run has come, in tenths.
fn progress(period: Period) -> impl FnMut(Time) {
    let (mut progress, mut last_shown) = (Progress::new(), Instant::now());
    move |now| {
        if last_shown.elapsed() >= PROGRESS_AFTER {
            let tenths = 10 * (now - period.start).num_seconds() / (period.end - period.start).num_seconds().max(1);
            progress.set(&format!("replaying claims: {}%", 10 * tenths));
            last_shown = Instant::now();
        }
    }
}
