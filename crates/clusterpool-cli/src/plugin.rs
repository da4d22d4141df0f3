//! `kubectl clusterpool`: hands over to the `clusterpool` binary beside this one, or else to the one on `PATH`.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let beside = env::current_exe().ok().map(|this| this.with_file_name("clusterpool")).filter(|path| path.is_file());
    let mut command = Command::new(beside.unwrap_or("clusterpool".into()));
    let error = command.arg0("kubectl clusterpool").args(env::args_os().skip(1)).exec();
    eprintln!("error: cannot run clusterpool, which must be beside this plugin or on PATH: {error}");
    ExitCode::FAILURE
}
