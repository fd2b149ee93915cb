//! What a running job shares with the thread that watches it.

use crate::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    pub name: &'static str,
    pub done: usize,
    /// Zero when the number of steps is not known.
    pub total: usize,
}

#[derive(Default)]
pub struct Progress {
    status: Mutex<Status>,
    cancelled: AtomicBool,
}

impl Progress {
    pub fn status(&self) -> Status {
        *self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.cancelled.load(Ordering::Relaxed) {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }

    pub(crate) fn begin(&self, name: &'static str) -> Result<()> {
        self.report(name, 0, 0)
    }

    pub(crate) fn report(&self, name: &'static str, done: usize, total: usize) -> Result<()> {
        *self.status.lock().unwrap_or_else(PoisonError::into_inner) = Status { name, done, total };
        self.check()
    }
}
