//! Reads a pool's schedules, autoscaling and rollout windows into its policy.

use clusterpool_core::{Autoscale, Policy, Schedule, Window};

use crate::{Config, api, error::shorten};

/// As in the CRD. An embedder's own may have no such bound.
const MOST_WINDOWS: usize = 32;
const USUAL_GOAL: &str = "95%";

/// Adds the parts that can be used, and a problem for each other. Returns whether the size is as its owner asked.
pub(super) fn compile(config: &Config, spec: &api::ClusterPoolSpec, can_sleep: bool, policy: &mut Policy) -> bool {
    let mut problems = Vec::new();
    for (index, given) in bounded("schedules", &spec.schedules, &mut problems) {
        match schedule(config, given, &spec.schedules[..index], can_sleep) {
            Ok(schedule) => policy.schedules.push(schedule),
            Err(problem) => problems.push(format!("schedules[{index}]: {problem}")),
        }
    }
    match spec.autoscale.as_ref().map(|given| autoscale(config, given)).transpose() {
        Ok(autoscale) => policy.autoscale = autoscale,
        Err(problem) => problems.push(format!("autoscale: {problem}")),
    }
    let knows_size = problems.is_empty();

    let windows = spec.rollout.as_ref().map_or(&[][..], |rollout| &rollout.windows);
    for (index, given) in bounded("rollout.windows", windows, &mut problems) {
        match window(given) {
            Ok(window) => policy.rollout_windows.push(window),
            Err(problem) => problems.push(format!("rollout.windows[{index}]: {problem}")),
        }
    }
    policy.problems.extend(problems.into_iter().map(shorten));
    knows_size
}

fn bounded<'a, T>(
    field: &str,
    list: &'a [T],
    problems: &mut Vec<String>,
) -> impl Iterator<Item = (usize, &'a T)> + use<'a, T> {
    if list.len() > MOST_WINDOWS {
        problems.push(format!("{field}: there may be at most {MOST_WINDOWS}"));
    }
    list.iter().take(MOST_WINDOWS).enumerate()
}

fn window(given: &api::Window) -> Result<Window, String> {
    Window::new(&given.start, given.duration.into(), given.time_zone.as_deref()).map_err(|error| error.to_string())
}

fn schedule(
    config: &Config,
    given: &api::Schedule,
    earlier: &[api::Schedule],
    can_sleep: bool,
) -> Result<Schedule, String> {
    if earlier.iter().any(|other| other.name == given.name) {
        return Err(format!("{:?} is listed twice", given.name));
    }
    let mut schedule = Schedule::new(&given.name, window(&given.window)?, allowed_size(config, "size", given.size)?);
    schedule.running_count = given.running_count.filter(|_| can_sleep);
    Ok(schedule)
}

fn autoscale(config: &Config, given: &api::Autoscale) -> Result<Autoscale, String> {
    let goal = given.served_at_once.as_deref().unwrap_or(USUAL_GOAL);
    let served_at_once = ten_thousandths(goal)
        .filter(|share| (100..10_000).contains(share))
        .ok_or_else(|| format!("servedAtOnce {goal:?} is not a percentage from 1% to 99.99%, such as {USUAL_GOAL}"))?;
    Ok(Autoscale::new(served_at_once, allowed_size(config, "limit", given.limit)?))
}

/// Reads a percentage with up to two decimals.
fn ten_thousandths(percentage: &str) -> Option<u16> {
    let number = percentage.strip_suffix('%')?;
    let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
    let digits = format!("{whole}{decimals:0<2}");
    digits.parse().ok().filter(|_| decimals.len() <= 2 && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn allowed_size(config: &Config, field: &str, size: u32) -> Result<u32, String> {
    if size > config.max_pool_size {
        return Err(format!("{field} {size} is above the controller's limit, maxPoolSize ({})", config.max_pool_size));
    }
    Ok(size)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn compiled(fields: &Value) -> (Policy, bool) {
        let mut spec = json!({"size": 1, "template": {}});
        json_patch::merge(&mut spec, fields);
        let mut policy = Policy::new(1, "v1");
        let knows_size = compile(&Config::default(), &serde_json::from_value(spec).unwrap(), false, &mut policy);
        (policy, knows_size)
    }

    fn day(fields: &Value) -> Value {
        let mut schedule = json!({"name": "day", "start": "0 8 * * *", "duration": "1h", "size": 3, "runningCount": 1});
        json_patch::merge(&mut schedule, fields);
        schedule
    }

    #[test]
    fn the_goal_defaults_to_95_percent_and_a_kind_that_cannot_sleep_ignores_running_counts() {
        let (policy, knows_size) = compiled(&json!({"schedules": [day(&json!({}))], "autoscale": {"limit": 9}}));
        assert!(knows_size && policy.problems.is_empty());
        assert_eq!((policy.autoscale, policy.schedules[0].running_count), (Some(Autoscale::new(9_500, 9)), None));
    }

    #[test]
    fn each_problem_names_its_field() {
        for (fields, words) in [
            (json!({"schedules": [day(&json!({"start": "8am"}))]}), "schedules[0]: start \"8am\""),
            (json!({"schedules": [day(&json!({"timeZone": "Berlin"}))]}), "schedules[0]: timeZone \"Berlin\""),
            (json!({"schedules": [day(&json!({"size": i32::MAX}))]}), "maxPoolSize"),
            (json!({"schedules": vec![day(&json!({})); 2]}), "schedules[1]: \"day\" is listed twice"),
            (json!({"schedules": vec![day(&json!({})); 33]}), "at most 32"),
            (json!({"autoscale": {"limit": i32::MAX}}), "autoscale: limit 2147483647"),
            (json!({"autoscale": {"limit": 1, "servedAtOnce": "100%"}}), "autoscale: servedAtOnce"),
            (json!({"autoscale": {"limit": 1, "servedAtOnce": "0.95%"}}), "autoscale: servedAtOnce"),
            (json!({"rollout": {"windows": [{"start": "", "duration": "1h"}]}}), "rollout.windows[0]: start"),
        ] {
            let (policy, knows_size) = compiled(&fields);
            assert!(policy.problems[0].contains(words), "{fields}: {:?}", policy.problems);
            assert_eq!(knows_size, fields.get("rollout").is_some());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn fuzz_a_percentage_is_refused_or_read_at_its_value(text in "[-+ ]?[0-9]{0,3}[.,]?[0-9]{0,3}\\PC?%") {
            if let Some(read) = ten_thousandths(&text).filter(|read| *read > 0) {
                let value: f64 = text.trim_end_matches('%').parse().unwrap();
                prop_assert!((f64::from(read) - 100.0 * value).abs() < 1e-6);
            }
        }
    }
}
