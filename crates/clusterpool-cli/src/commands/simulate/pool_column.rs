//! The column that says which pool each claim was for.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, bail, ensure};

use crate::terminal::plain;

const MOST_NAMED: usize = 5;

pub(super) struct PoolColumn {
    /// Each pool's place, by its name with and without its namespace. `None` for a name that several have.
    places: HashMap<String, Option<usize>>,
    pools: usize,
    names_a_pool: bool,
    /// A cell with the name of one of these pools, but another namespace.
    in_another_namespace: Option<String>,
    /// How many rows name no pool of these, and the first few names.
    others: (usize, BTreeSet<String>),
}

impl PoolColumn {
    /// Takes each pool as `NAMESPACE/NAME`.
    pub fn new(pools: &[String]) -> Self {
        let mut places = HashMap::new();
        for (place, pool) in pools.iter().enumerate() {
            for name in [pool.as_str()].into_iter().chain(pool.split_once('/').map(|(_, name)| name)) {
                places.entry(name.to_lowercase()).and_modify(|earlier| *earlier = None).or_insert(Some(place));
            }
        }
        Self { places, pools: pools.len(), names_a_pool: false, in_another_namespace: None, others: Default::default() }
    }

    /// Call this for every row before [`find`](Self::find).
    pub fn survey(&mut self, cell: &str) {
        if self.places.contains_key(&cell.to_lowercase()) {
            self.names_a_pool = true;
        } else if !cell.is_empty() {
            if cell.split_once('/').is_some_and(|(_, name)| self.places.contains_key(&name.to_lowercase())) {
                self.in_another_namespace.get_or_insert_with(|| cell.into());
            }
            self.others.0 += 1;
            if self.others.1.len() < MOST_NAMED {
                self.others.1.insert(cell.chars().take(60).collect());
            }
        }
    }

    /// A column of this name may be about something else, such as the runners of a CI system.
    pub fn is_in_use(&self) -> bool {
        self.names_a_pool
    }

    /// Fails if the column is about these pools, but would be passed over.
    pub fn check(&self) -> anyhow::Result<()> {
        let Some(cell) = self.in_another_namespace.as_ref().filter(|_| !self.names_a_pool) else { return Ok(()) };
        bail!(
            "the column pool names {}, but the input's pool of that name is in another namespace. If its file gives \
             no namespace, give one with -n",
            plain(cell)
        )
    }

    /// `None` for a claim on a pool that was not given.
    pub fn find(&self, cell: &str) -> anyhow::Result<Option<usize>> {
        if cell.is_empty() {
            ensure!(self.pools == 1, "it names no pool, though other rows do");
            return Ok(Some(0));
        }
        let ambiguous = || format!("several pools are named {}, so write NAMESPACE/NAME", plain(cell));
        self.places.get(&cell.to_lowercase()).map(|place| place.with_context(ambiguous)).transpose()
    }

    pub fn doubt(&self) -> Option<String> {
        let (rows, names) = &self.others;
        let names = plain(&names.iter().map(String::as_str).collect::<Vec<_>>().join(", "));
        (*rows > 0).then(|| {
            if self.names_a_pool {
                format!("the rows for pools that are not in the input are left out ({rows} in all): {names}")
            } else {
                format!("the column pool is not read, since it names no pool of the input: {names}")
            }
        })
    }
}
