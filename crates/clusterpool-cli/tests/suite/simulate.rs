//! `simulate`, on made-up claims.

use std::{fmt::Write, fs};

use chrono::{DateTime, SecondsFormat};
use clusterpool_testing::*;
use tempfile::TempDir;

use crate::binary::*;

/// Monday 5 January 2026.
const START: i64 = 1_767_571_200;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// Each claim is held for an hour.
fn file(seconds_after_start: impl IntoIterator<Item = i64>) -> String {
    let mut text = "arrival,hold_seconds\n".to_owned();
    for seconds in seconds_after_start {
        let arrival = DateTime::from_timestamp(START + seconds, 0).unwrap();
        writeln!(text, "{},3600", arrival.to_rfc3339_opts(SecondsFormat::Secs, true)).unwrap();
    }
    text
}

/// Bursts of up to six: many from 8 to 18 on weekdays, and few otherwise.
fn office(days: i64) -> Vec<i64> {
    let (mut rng, mut claims) = (fastrand::Rng::with_seed(1), Vec::new());
    for time in (0..days * DAY).step_by(60) {
        let is_open = time / DAY % 7 < 5 && (8..18).contains(&(time % DAY / HOUR));
        if rng.u32(..1000) < if is_open { 80 } else { 3 } {
            claims.extend((0..rng.i64(1..=6)).map(|place| time + place));
        }
    }
    claims
}

fn autoscaled() -> Value {
    json!({"size": 0, "autoscale": {"servedAtOnce": "95%", "limit": 40}})
}

fn inputs(spec: &Value, claims: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let spec = merged(json!({"template": {"apiVersion": HIVE.0, "kind": HIVE.1}}), spec.clone());
    fs::write(folder.path().join("pool.yaml"), object(POOL, "ci", json!({"spec": spec})).to_string()).unwrap();
    fs::write(folder.path().join("claims.csv"), claims).unwrap();
    folder
}

async fn simulate_in(folder: &TempDir, flags: &[&str]) -> Ran {
    let mut command = clusterpool(&["simulate", "-f=pool.yaml", "--claims=claims.csv", "--build-time=20m"]);
    run(command.args(flags).current_dir(folder)).await
}

async fn figures(spec: &Value, claims: &str, flags: &[&str]) -> Value {
    simulate_in(&inputs(spec, claims), &[flags, &["-ojson"]].concat()).await.json()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[tokio::test]
async fn a_small_case_gives_the_figures_worked_out_by_hand() {
    // The member for the third claim is ready just as it comes. One member idles from 0:40 to 2:10.
    assert_eq!(
        figures(&json!({"size": 1}), &file([0, 0, 20 * 60, 130 * 60]), &[]).await,
        json!({
            "claims": 4, "servedAtOnce": 0.75, "idleHours": 1.5,
            "sizes": [{"at": "2026-01-05T00:00:00Z", "size": 1}],
            "bestFixed": {"size": 2, "servedAtOnce": 1.0, "idleHours": 12_000.0 / 3600.0},
        })
    );
}

#[tokio::test]
async fn the_best_fixed_size_does_in_a_replay_what_was_worked_out_for_it() {
    let (claims, flags) = (file(office(5)), ["--warm-up=30h"]);
    let best = figures(&json!({"size": 0}), &claims, &flags).await["bestFixed"].take();
    let replayed = figures(&json!({"size": best["size"]}), &claims, &flags).await;
    assert_eq!((&replayed["servedAtOnce"], &replayed["idleHours"]), (&best["servedAtOnce"], &best["idleHours"]));
    let smaller = figures(&json!({"size": best["size"].as_u64().unwrap() - 1}), &claims, &flags).await;
    assert!(number(&smaller["servedAtOnce"]) < 0.95 && number(&best["servedAtOnce"]) >= 0.95);
}

#[tokio::test]
async fn a_schedule_sets_the_sizes_and_a_trimmed_member_costs_its_build() {
    let day = json!({"name": "day", "start": "0 9 * * *", "timeZone": "Europe/Berlin", "duration": "2h", "size": 3});
    let run = figures(&json!({"size": 0, "schedules": [day]}), &file([0, DAY]), &[]).await;
    let sizes = [("00", 0), ("08", 3), ("10", 0)]
        .map(|(hour, size)| json!({"at": format!("2026-01-05T{hour}:00:00Z"), "size": size}));
    assert_eq!((&run["sizes"], &run["idleHours"]), (&json!(sizes), &json!(6.0)));
}

#[tokio::test]
async fn several_pools_are_replayed_within_the_limit_that_they_share() {
    let mut claims = "arrival,hold_seconds,pool\n".to_owned();
    for (time, pool) in [("00", "old"), ("00", "old"), ("03", "new"), ("03", "new"), ("06", "old"), ("06", "old")] {
        writeln!(claims, "2026-01-05T{time}:00:00Z,3600,{pool}").unwrap();
    }
    let with_limit = |max_size: u32| {
        let folder = inputs(&json!({}), &claims);
        let template = json!({"apiVersion": HIVE.0, "kind": HIVE.1});
        let spec = json!({"size": 1, "sharedLimit": {"name": "aws", "maxSize": max_size}, "template": template});
        let pools = ["old", "new"].map(|name| object(POOL, name, json!({"spec": spec})).to_string());
        fs::write(folder.path().join("pool.yaml"), pools.join("\n---\n")).unwrap();
        folder
    };

    // The second claim of each pair costs the other pool its member, which is built again before it is needed.
    let run = simulate_in(&with_limit(2), &["-ojson"]).await.json();
    let wanted = json!({"maxSize": 2, "claims": 6, "servedAtOnce": 0.5, "givenUp": 3, "separateMaxSize": 2});
    assert!(matches(&run["sharedLimits"][0], &wanted), "{run}");
    assert!(simulate_in(&with_limit(2), &[]).await.ok().contains("The shared limit aws of 2 serves 50.0% of claims"));
    assert_eq!(simulate_in(&with_limit(9), &["-ojson"]).await.json()["givenUp"], 0);
    assert_eq!(simulate_in(&with_limit(2), &["-ojson", "--pool=new"]).await.json()["claims"], 2);
    simulate_in(&with_limit(2), &["--svg=run.svg"]).await.fails_with("choose it with --pool");
    simulate_in(&with_limit(2), &["--pool=nwe"]).await.fails_with("no pool is named nwe");

    let folder = with_limit(2);
    let write = |text: String| fs::write(folder.path().join("claims.csv"), text).unwrap();
    write(claims.replace(",pool", ",Pool Name").replace(",old", ",pools/old").replace(",new", ",pools/new"));
    simulate_in(&folder, &["--pool=new"]).await.fails_with("give one with -n");
    assert_eq!(simulate_in(&folder, &["-ojson", "--pool=new", "-n=pools"]).await.json()["claims"], 2);
    write(claims.replace("hold_seconds,pool", "seconds,from pool"));
    let notes = simulate_in(&folder, &["--pool=new"]).await.err;
    assert!(notes.contains("the column from pool is not read") && notes.contains("the claims end at once"), "{notes}");
}

#[tokio::test]
async fn caps_hold_a_pool_back() {
    let claims = file([0, 0, 30 * 60, 30 * 60]);
    for (caps, served) in [
        (json!({}), 1.0),
        (json!({"maxConcurrent": 1}), 0.75),
        (json!({"maxSize": 2}), 0.5),
        (json!({"inventory": [{"name": "a"}, {"name": "b"}, {"name": "c"}]}), 0.75),
        (json!({"maxSize": 2, "claimLifetime": {"maximum": "10m"}}), 1.0),
    ] {
        assert_eq!(
            figures(&merged(json!({"size": 2}), caps.clone()), &claims, &[]).await["servedAtOnce"],
            served,
            "{caps}"
        );
    }
}

#[tokio::test]
async fn cutting_the_file_short_or_shuffling_it_changes_no_earlier_size() {
    let mut claims = office(10);
    let whole = figures(&autoscaled(), &file(claims.clone()), &[]).await;
    let short =
        figures(&autoscaled(), &file(claims.iter().copied().filter(|time| *time < 8 * DAY + 12 * HOUR)), &[]).await;
    let (sizes, fewer) = (whole["sizes"].as_array().unwrap(), short["sizes"].as_array().unwrap());
    assert!(fewer.len() > 100 && sizes.len() > fewer.len() && sizes.starts_with(fewer));

    fastrand::Rng::with_seed(1).shuffle(&mut claims);
    assert_eq!(figures(&autoscaled(), &file(claims), &[]).await, whole);
}

#[tokio::test]
async fn autoscaling_meets_its_goal_with_less_idling_as_the_picture_in_the_docs_shows() {
    let folder = inputs(&autoscaled(), &file(office(21)));
    let run = simulate_in(&folder, &["--warm-up=336h", "--svg=run.svg", "-ojson"]).await.json();
    assert!(number(&run["servedAtOnce"]) >= 0.94, "{}", run["servedAtOnce"]);
    assert!(number(&run["idleHours"]) < 0.7 * number(&run["bestFixed"]["idleHours"]));

    let (drawn, in_docs) =
        (fs::read_to_string(folder.path().join("run.svg")).unwrap(), in_repository("docs/sizing.svg"));
    if std::env::var_os("REDRAW_DOCS").is_some() {
        fs::write(&in_docs, &drawn).unwrap();
    }
    assert!(
        drawn == fs::read_to_string(in_docs).unwrap(),
        "docs/sizing.svg is out of date: run this with REDRAW_DOCS=1"
    );
}

#[tokio::test]
async fn people_get_a_chart_and_a_verdict() {
    let words = simulate_in(&inputs(&json!({"size": 1}), &file([0, 0, 20 * 60, 130 * 60])), &[]).await.ok();
    for wanted in ["Demand", "2 ┤█", "Misses", "Mon 00:00", "ci serves 75.0% of claims at once, and idles 55% less"]
    {
        assert!(words.contains(wanted), "{wanted}:\n{words}");
    }
    let one_claim = simulate_in(&inputs(&json!({"size": 0}), &file([0])), &["--svg=run.svg"]).await.ok();
    assert!(one_claim.contains("serves 0.0%") && !one_claim.contains("NaN"), "{one_claim}");
}

#[tokio::test]
async fn what_cannot_be_simulated_is_refused_with_the_cause() {
    let (fixed, claims) = (json!({"size": 1}), file([0, HOUR]));
    let bad_zone = json!({"size": 1, "schedules": [{"name": "a", "start": "@daily", "duration": "1h", "timeZone": "X", "size": 1}]});
    for (spec, claims, flag, words) in [
        (&bad_zone, claims.as_str(), "-ojson", "schedules[0]: timeZone"),
        (&fixed, &claims, "--warm-up=2h", "leaves no claim"),
        (&fixed, &claims, "--pool=other", "the input has: ci"),
        (
            &fixed,
            "arrival\n03/04/2026 09:30\n",
            "-ojson",
            "claims.csv: row 2: arrival \"03/04/2026 09:30\" is ambiguous",
        ),
    ] {
        simulate_in(&inputs(spec, claims), &[flag]).await.fails_with(words);
    }
    let flags = ["--date-order=dmy", "--time-zone=Europe/Berlin"];
    assert_eq!(figures(&fixed, "arrival\n03/04/2026 09:30\n", &flags).await["sizes"][0]["at"], "2026-04-03T07:30:00Z");
}

#[tokio::test]
async fn plan_gives_the_target_at_the_time_that_it_is_asked_about() {
    let day = json!({"name": "day", "start": "0 8 * * 1-5", "duration": "10h", "size": 3});
    let folder = inputs(&json!({"size": 1, "schedules": [day]}), "");
    for (now, target) in [("--now=2026-01-05T08:00:00Z", 3), ("--now=2026-01-05T18:00:00Z", 1)] {
        let plans = run(clusterpool(&["plan", "-f=pool.yaml", "-ojson", now]).current_dir(&folder)).await.json();
        assert_eq!(plans[0]["targetSize"], target);
    }
}
