//! Kills the controller with `kill -9` just after one of its writes, and starts another.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use clusterpool_testing::*;
use futures::StreamExt;
use rustix::process::{Pid, Signal, kill_process};

use crate::{binary::ControllerProcess, faults::setting};

/// Returns false if the life was over before that write.
pub async fn kill_after_write(
    team: &Team,
    nth: u64,
    start: impl AsyncFn(&Path) -> ControllerProcess,
    life: impl Future<Output = ()>,
) -> bool {
    let (victim, mut writes) = (Arc::new(OnceLock::<Pid>::new()), 0);
    let target = victim.clone();
    let proxy = Proxy::new(team, move |call| {
        writes += u64::from(call.is_write());
        let target = target.clone();
        let kill = move || kill_process(*target.get().unwrap(), Signal::KILL).unwrap();
        if call.is_write() && writes == nth { Fault::LoseReply(Box::new(kill)) } else { Fault::None }
    })
    .await;
    let mut first = start(proxy.kubeconfig.path()).await;
    victim.set(Pid::from_raw(first.child.id().unwrap().try_into().unwrap()).unwrap()).unwrap();
    let restart = async {
        first.child.wait().await.unwrap();
        let _second = start(proxy.kubeconfig.path()).await;
        std::future::pending::<()>().await;
    };
    tokio::select! {
        () = life => {}
        () = restart => {}
    }
    proxy.count(Call::is_write) as u64 >= nth
}

/// Runs `kill` for every ninth write, or as `FAULT_KILL_EVERY` says, until a life has no such write.
pub async fn at_each_write(at_once: usize, kill: impl AsyncFn(u64) -> bool) {
    let stride = setting("FAULT_KILL_EVERY", 9);
    let points = (1..200).filter(|nth| nth % stride == setting("FAULT_SEED", 4) % stride);
    let killed = futures::stream::iter(points).map(|nth| kill(nth)).buffered(at_once);
    let killed = killed.take_while(|killed| std::future::ready(*killed)).count().await as u64;
    println!("killed at {killed} points");
    assert!((30 / stride..150 / stride).contains(&killed));
}
