//! An independent watcher. It sees every change to widgets and claims, and judges the promises from those alone.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use serde_json::{Value, json};

use crate::{
    cluster::{CLAIM, WIDGET},
    objects::{name, tag, text},
    provisioner::Task,
    team::Team,
    wait::{eventually, holds},
};

#[derive(Default)]
struct Log {
    /// By resourceVersion, which one etcd makes a single order across kinds. Null means deleted.
    changes: BTreeMap<(u64, bool, String), Value>,
    /// What exists now, of claims and of widgets, by UID.
    present: [HashMap<String, Value>; 2],
    lists: usize,
}

pub struct History {
    team: Team,
    log: Arc<Mutex<Log>>,
    _watches: [Task; 2],
}

/// The extremes that the widgets reached.
#[derive(Debug, Default)]
pub struct Summary {
    pub created: usize,
    /// In order.
    pub deleted: Vec<String>,
    pub most_members: usize,
    /// Provisioning or deleting.
    pub most_busy: usize,
    pub fewest_available_after_a_delete: Option<usize>,
}

fn revision(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap()
}

fn uid(object: &Value) -> String {
    text(&object["metadata"]["uid"]).into()
}

impl Log {
    fn record(&mut self, is_widget: bool, at: u64, uid: String, object: Value) {
        let present = &mut self.present[usize::from(is_widget)];
        _ = if object.is_null() { present.remove(&uid) } else { present.insert(uid.clone(), object.clone()) };
        self.changes.insert((at, is_widget, uid), object);
    }

    fn relisted(&mut self, is_widget: bool, listed: Vec<Value>) {
        // What vanished during a gap went after the last change that this watch saw. The other may be far ahead.
        let at = self.changes.keys().rfind(|key| key.1 == is_widget).map_or(0, |key| key.0) + 1;
        let known = self.present[usize::from(is_widget)].keys();
        for vanished in known.filter(|known| listed.iter().all(|it| uid(it) != **known)).cloned().collect::<Vec<_>>() {
            self.record(is_widget, at, vanished, Value::Null);
        }
        for object in listed {
            self.record(is_widget, revision(&object), uid(&object), object);
        }
        self.lists += 1;
    }
}

impl Team {
    pub async fn history(&self) -> History {
        let log = Arc::<Mutex<Log>>::default();
        let watches = [CLAIM, WIDGET].map(|kind| {
            let (log, mut events) = (log.clone(), watcher(self.api(kind), watcher::Config::default()).boxed());
            Task::spawn(async move {
                let mut listed = Vec::new();
                while let Some(event) = events.next().await {
                    let record =
                        |it: Value, now| log.lock().unwrap().record(kind == WIDGET, revision(&it), uid(&it), now);
                    match event {
                        Ok(Event::Init) => listed.clear(),
                        Ok(Event::InitApply(it)) => listed.push(json!(it)),
                        Ok(Event::InitDone) => {
                            log.lock().unwrap().relisted(kind == WIDGET, std::mem::take(&mut listed))
                        }
                        Ok(Event::Apply(it)) => record(json!(it), json!(it)),
                        Ok(Event::Delete(it)) => record(json!(it), Value::Null),
                        Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                    }
                }
            })
        });
        eventually(async || holds(log.lock().unwrap().lists >= 2, "the watches have not listed")).await;
        History { team: self.clone(), log, _watches: watches }
    }
}

fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn is_available(widget: &Value) -> bool {
    matches!(text(&widget["status"]["phase"]), "Running" | "Asleep")
        && tag(widget, "claim").is_empty()
        && !is_deleting(widget)
}

impl History {
    /// Waits until the watcher has seen all that exists now.
    pub async fn catch_up(&self) {
        for (kind, index) in [CLAIM, WIDGET].into_iter().zip(0..) {
            eventually(async || {
                let (now, log) = (self.team.list(kind).await, self.log.lock().unwrap());
                let seen =
                    |it: &Value| log.present[index].get(&uid(it)).is_some_and(|known| revision(known) >= revision(it));
                holds(now.len() == log.present[index].len() && now.iter().all(seen), "the watcher lags")
            })
            .await;
        }
    }

    /// Catches up, then fails if promise 1, 2 or 5 was ever broken.
    pub async fn judge(&self) -> Summary {
        self.catch_up().await;
        let log = self.log.lock().unwrap();
        let (mut claims, mut widgets) = (HashMap::new(), HashMap::<&str, &Value>::new());
        let (mut shown, mut summary) = (HashMap::<&str, &str>::new(), Summary::default());
        for ((_, is_widget, uid), object) in &log.changes {
            let uid = uid.as_str();
            if !is_widget {
                _ = if object.is_null() { claims.remove(uid) } else { claims.insert(uid, object) };
                if object["status"]["phase"] == "Bound" {
                    let member = widgets.iter().find(|(_, widget)| name(widget) == object["status"]["member"]);
                    let (member, _) = member.expect("promise 1: a claim was shown a member that is gone");
                    assert_eq!(*shown.entry(member).or_insert(uid), uid, "promise 2: a member was shown to two claims");
                    assert_eq!(
                        shown.values().filter(|claim| **claim == uid).count(),
                        1,
                        "promise 2: a claim was shown two members"
                    );
                }
                continue;
            }
            let earlier = if object.is_null() { widgets.remove(uid) } else { widgets.insert(uid, object) };
            summary.created += usize::from(earlier.is_none() && !object.is_null());
            if let Some(earlier) =
                earlier.filter(|earlier| !is_deleting(earlier) && (object.is_null() || is_deleting(object)))
            {
                assert!(
                    shown.get(uid).is_none_or(|claim| !claims.contains_key(claim)),
                    "promise 1: {} was deleted",
                    name(earlier)
                );
                summary.deleted.push(name(earlier).into());
                let left =
                    is_available(earlier).then(|| widgets.values().filter(|widget| is_available(widget)).count());
                summary.fewest_available_after_a_delete =
                    summary.fewest_available_after_a_delete.into_iter().chain(left).min();
            }
            let on_slot = widgets.values().filter(|widget| tag(widget, "slot") == tag(object, "slot")).count();
            assert!(tag(object, "slot").is_empty() || on_slot == 1, "promise 5: two members hold a slot");
            summary.most_members = summary.most_members.max(widgets.len());
            let busy = widgets.values().filter(|widget| widget["status"].is_null() || is_deleting(widget)).count();
            summary.most_busy = summary.most_busy.max(busy);
        }
        summary
    }
}
