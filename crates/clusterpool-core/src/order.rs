//! The sort behind every group of a [`Collection`](crate::Collection).

use crate::Member;

/// Sorts by creation second, then name.
///
/// A pool's names share a long prefix and many share a second, so comparing names is the cost to avoid. Each item
/// gets one integer key: its second, the seven bytes after the shared prefix, and its position.
///
/// A large pool does not fit in the processor's cache, so the key is made as each item arrives.
pub(crate) fn oldest_first<'a, T: Copy>(
    arriving: impl Iterator<Item = T>,
    member: impl Fn(&T) -> &'a Member,
) -> Vec<T> {
    const POSITION_BITS: u32 = 32;
    let name = |item: &T| member(item).name.as_bytes();
    let key = |item: &T, position: u32, prefix: &[u8]| {
        // 40 bits hold every second of a four-digit year.
        let second = (member(item).created.timestamp() + (1 << 39)).clamp(0, (1 << 40) - 1).unsigned_abs();
        let rest = name(item)[prefix.len()..].iter().zip([48, 40, 32, 24, 16, 8, 0]);
        let head = rest.fold(0, |head, (byte, shift)| head | u64::from(*byte) << shift);
        (u128::from(second) << 56 | u128::from(head)) << POSITION_BITS | u128::from(position)
    };

    let capacity = arriving.size_hint().1.unwrap_or_default().min(1 << 20);
    let (mut items, mut keys) = (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
    let mut shared = None;
    for (item, position) in arriving.zip(0..) {
        let prefix = shared.get_or_insert(name(&item));
        if !name(&item).starts_with(prefix) {
            *prefix = &prefix[..prefix.iter().zip(name(&item)).take_while(|(a, b)| a == b).count()];
            keys.clear();
            keys.extend(items.iter().zip(0..).map(|(earlier, position)| key(earlier, position, prefix)));
        }
        keys.push(key(&item, position, prefix));
        items.push(item);
    }

    #[expect(clippy::cast_possible_truncation, reason = "the low bits are the position")]
    let item = |key: &u128| &items[*key as u32 as usize];
    keys.sort_unstable();
    for tied in keys.chunk_by_mut(|a, b| a >> POSITION_BITS == b >> POSITION_BITS).filter(|run| run.len() > 1) {
        tied.sort_unstable_by_key(|key| name(item(key)));
    }
    keys.iter().map(|key| *item(key)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use crate::{Collection, Member, Policy, State, Time};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn members_sort_by_second_then_name(drawn in vec((-2..2_i64, "(pool-)?(a{8})?[ab]{0,3}"), 0..40)) {
            let at = |second| Time::from_timestamp(second, 0).unwrap();
            let members: Vec<_> = drawn.iter().map(|(second, name)| Member::new(name, State::Ready, at(*second))).collect();
            let collection = Collection::new(&Policy::new(0, "v"), &members, at(9));

            let got: Vec<_> = collection.unclaimed().map(|(m, _)| (m.created.timestamp(), m.name.clone())).collect();
            let mut want = drawn;
            want.sort();
            prop_assert_eq!(got, want);
        }
    }
}
