use std::{
    process::{Command, ExitCode},
    task::Poll,
};

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

/// Catches signals from the moment that it is made, so that none can cut clean-up short.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// The signals that ask a program to end.
    pub fn ending() -> std::io::Result<Self> {
        Self(Vec::new()).and(&[Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT])
    }

    /// As `ending`, for servers. A script's `&` ignores INT, and `kill -INT` must still stop one that was started so.
    pub fn stopping_a_server() -> std::io::Result<Self> {
        let mut signals = Self(Vec::new()).and(&[Signal::TERM, Signal::HUP, Signal::QUIT])?;
        signals.catch(Signal::INT)?;
        Ok(signals)
    }

    /// A signal that was ignored at the start, as under `nohup`, stays ignored here and in every child.
    pub fn and(mut self, signals: &[Signal]) -> std::io::Result<Self> {
        for signal in signals.iter().filter(|signal| !is_ignored(**signal)) {
            self.catch(*signal)?;
        }
        Ok(self)
    }

    fn catch(&mut self, signal: Signal) -> std::io::Result<()> {
        self.0.push((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        Ok(())
    }

    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            for (signal, stream) in &mut self.0 {
                if stream.poll_recv(context).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        })
        .await
    }
}

/// Asking `sigaction` would need `unsafe`.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    if let Some(mask) = mask {
        return mask & (1 << (signal.as_raw() - 1)) != 0;
    }
    // Without /proc: a child inherits what is ignored, and survives sending that to itself.
    let script = format!("ulimit -c 0; exec /bin/kill -{} $$", signal.as_raw());
    Command::new("/bin/sh").args(["-c", &script]).output().is_ok_and(|probe| probe.status.success())
}

/// What a shell reports for a program that this signal ended.
pub fn exit_code(signal: i32) -> ExitCode {
    u8::try_from(128 + signal).map_or(ExitCode::FAILURE, ExitCode::from)
}
