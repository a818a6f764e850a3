//! The two ways in which the process is told to stop: to terminate, and to interrupt.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

#[cfg(unix)]
pub fn listen() -> io::Result<(Signal, Signal)> {
    Ok((signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
}

#[cfg(windows)]
pub fn listen() -> io::Result<(CtrlBreak, CtrlC)> {
    Ok((ctrl_break()?, ctrl_c()?))
}
