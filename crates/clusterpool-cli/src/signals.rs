use std::{process::ExitCode, task::Poll};

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

/// Catches signals from the moment that it is made, so that none can cut clean-up short.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// The signals that ask a program to end.
    pub fn ending() -> std::io::Result<Self> {
        Self(Vec::new()).and(&[Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT])
    }

    pub fn and(mut self, signals: &[Signal]) -> std::io::Result<Self> {
        for signal in signals {
            self.0.push((*signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        }
        Ok(self)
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

/// What a shell reports for a program that this signal ended.
pub fn exit_code(signal: i32) -> ExitCode {
    u8::try_from(128 + signal).map_or(ExitCode::FAILURE, ExitCode::from)
}
