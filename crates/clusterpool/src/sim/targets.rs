//! Targets that move: the schedules, autoscaling and windows that are drawn, and what they allow, by plain arithmetic.

use std::ops::RangeInclusive;

use clusterpool_core::Time;
use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Targets {
    Fixed,
    Moving,
}

/// It is open from New Year until July, and so in every history.
const LASTING: &str = "0 0 1 1 *";

/// Opens every one, two or three minutes. Both zones are a whole number of those from UTC.
fn draw_window(rng: &mut Rng) -> Value {
    let (minutes, seconds) = (rng.u8(1..4), rng.choice([1, 8, 30, 50]).unwrap());
    let zone = rng.choice([None, Some("Asia/Kolkata")]).unwrap();
    json!({"start": format!("*/{minutes} * * * *"), "duration": format!("{seconds}s"), "timeZone": zone})
}

pub fn lasting_schedule(size: usize) -> Value {
    json!({"name": "lasting", "start": LASTING, "duration": "4800h", "size": size})
}

/// A merge patch of a pool's spec.
pub fn draw_edit(rng: &mut Rng) -> Value {
    let draw_schedule = |rng: &mut Rng, name: u8| {
        let mut schedule = draw_window(rng);
        let running_count = Some(rng.u8(..3)).filter(|_| rng.bool());
        json_patch::merge(
            &mut schedule,
            &json!({"name": name.to_string(), "size": rng.u8(..5), "runningCount": running_count}),
        );
        schedule
    };
    match rng.u8(..4) {
        0 | 1 => json!({"schedules": (0..rng.u8(..4)).map(|name| draw_schedule(rng, name)).collect::<Vec<_>>()}),
        2 => json!({"autoscale": Some(json!({"limit": rng.u8(..6)})).filter(|_| rng.u8(..5) > 0)}),
        _ => json!({"rollout": {"windows": (0..rng.u8(..3)).map(|_| draw_window(rng)).collect::<Vec<_>>()}}),
    }
}

/// A merge patch that lets the pool come to rest. Autoscaling does that by itself.
pub fn draw_last_edit(rng: &mut Rng) -> Value {
    json!({"schedules": rng.bool().then(|| [lasting_schedule(rng.usize(..5))]), "rollout": {"windows": null}})
}

fn is_open(window: &Value, now: Time) -> bool {
    let number = |text: &str| text.parse::<i64>().unwrap();
    let Some(minutes) = window["start"].as_str().unwrap().strip_prefix("*/") else {
        assert_eq!(window["start"], LASTING);
        return true;
    };
    now.timestamp() % (60 * number(&minutes[..1])) < number(window["duration"].as_str().unwrap().trim_end_matches('s'))
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn allowed_targets(spec: &Value, now: Time) -> RangeInclusive<i64> {
    let open = elements(&spec["schedules"]).iter().filter(|schedule| is_open(schedule, now));
    let floor = open.filter_map(|schedule| schedule["size"].as_i64()).max().or(spec["size"].as_i64()).unwrap();
    floor..=spec["autoscale"]["limit"].as_i64().unwrap_or(0).max(floor)
}

pub fn is_between_windows(spec: &Value, now: Time) -> bool {
    let windows = elements(&spec["rollout"]["windows"]);
    !windows.is_empty() && !windows.iter().any(|window| is_open(window, now))
}
