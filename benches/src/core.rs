//! The pure core at four sizes, beside a plain sort of as many integer pairs.

use clusterpool::core::{Collection, Observed, Time, VersionInputs, plan};
use clusterpool_benches::{pairs, pool};
use criterion::{BatchSize, BenchmarkId, Criterion};
use serde_json::{Value, json};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let now = Time::UNIX_EPOCH;
    for count in [100, 1000, 10_000, 100_000] {
        let (pairs, (policy, members)) = (pairs(count), pool(count));
        let machines: Value = members.iter().map(|member| (member.name.clone(), json!({"cpus": 4}))).collect();
        let template = json!({"kind": "Cluster", "spec": {"machines": machines}});

        let mut group = criterion.benchmark_group("core");
        group.bench_function(BenchmarkId::new("sort_integer_pairs", count), |bencher| {
            bencher.iter_batched_ref(|| pairs.clone(), |pairs| pairs.sort_unstable(), BatchSize::LargeInput);
        });
        group.bench_function(BenchmarkId::new("group_and_sort", count), |bencher| {
            bencher.iter(|| Collection::new(&policy, &members, now).stale().count());
        });
        group.bench_function(BenchmarkId::new("plan", count), |bencher| {
            bencher.iter(|| plan(&policy, &Observed::new(&members, []), now));
        });
        // A version does not depend on the members, so here the count is of entries in the template.
        group.bench_function(BenchmarkId::new("version", count), |bencher| {
            bencher.iter(|| VersionInputs::new(&template).version());
        });
        group.finish();
    }
    criterion.final_summary();
}
