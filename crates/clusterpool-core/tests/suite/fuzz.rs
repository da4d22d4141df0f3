//! Feeds the parsers drawn text. `PROPTEST_CASES` sets how much.

use clusterpool_core::{FeatureGates, Throttle, canonical_json};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

const QUOTA_WORDS: &str = "(exceeded quota: |failed quota: |requested: |used: |limited: |, resources: |must specify \
                           |Insufficient |nodes are available|cpu|a/b|[0-9=,;. ]|x{130}|\\PC|\\x1b){0,24}";

fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        "(?s).{0,6}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        let fields = proptest::collection::vec(("(?s).{0,3}", inner.clone()), 0..4);
        prop_oneof![proptest::collection::vec(inner, 0..4).prop_map(Value::from), fields.prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fuzz_quota_messages_give_bounded_labels(message in QUOTA_WORDS) {
        let throttle = Throttle::parse(&message);
        prop_assert!(throttle.is_some() || !message.contains("exceeded quota"));
        for shortages in throttle.iter().map(Throttle::shortages) {
            prop_assert!((1..=16).contains(&shortages.len()));
            for resource in shortages.iter().map(|shortage| &shortage.resource) {
                prop_assert!((1..=128).contains(&resource.len()) && resource.chars().all(|c| c.is_ascii_graphic()));
            }
        }
    }

    #[test]
    fn fuzz_feature_gates_let_the_last_word_win(text in "(AllAlpha|AllBeta|PoolPolicyAlphaOptions|=true|=false|[=, ]|\\PC){0,8}") {
        let extended = format!("{text},PoolPolicyAlphaOptions=true").parse::<FeatureGates>();
        match text.parse::<FeatureGates>() {
            Ok(gates) => prop_assert_eq!(extended.map(|both| (both.alpha_options, both.beta_options)), Ok((true, gates.beta_options))),
            Err(error) => prop_assert_eq!(extended, Err(error)),
        }
    }

    #[test]
    fn fuzz_canonical_json_reads_back_as_its_input(value in json()) {
        prop_assert_eq!(serde_json::from_str::<Value>(&canonical_json(&value)).unwrap(), value);
    }
}
