//! Work that runs off R's thread. R polls it, and so handles Ctrl-C and progress bars itself.

use extendr_api::prelude::*;
use spaceflow_core::{Error, Progress, with_threads};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

/// How long a cancelled job is given to let go of its input.
const GRACE: Duration = Duration::from_millis(400);

/// The largest freed buffer that the allocator keeps for reuse during a job.
const KEPT_KIB: std::ffi::c_long = 4 << 20;

/// Builds the result on R's thread.
type Outcome = spaceflow_core::Result<Box<dyn FnOnce() -> List + Send>>;

pub struct Job {
    progress: Arc<Progress>,
    outcome: Receiver<Outcome>,
    /// The R vectors that the work reads, until it has ended.
    borrowed: Vec<Robj>,
}

impl Job {
    pub fn start<Finish: FnOnce() -> List + Send + 'static>(
        threads: Option<usize>,
        borrowed: Vec<Robj>,
        work: impl FnOnce(&Progress) -> spaceflow_core::Result<Finish> + Send + 'static,
    ) -> extendr_api::Result<ExternalPtr<Self>> {
        // By default, mimalloc too gives back buffers of 32 MB or more the moment they are freed.
        mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, KEPT_KIB);
        let (progress, (sender, outcome)) = (Arc::new(Progress::default()), channel::<Outcome>());
        let shared = Arc::clone(&progress);
        let run = move || {
            let outcome =
                catch_unwind(AssertUnwindSafe(|| with_threads(threads, || work(&shared))));
            let outcome = outcome.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                Err(Error::Internal(
                    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("panic").into(),
                ))
            });
            // Hands the freed memory back to the system.
            mimalloc::collect(true);
            // Nobody listens to a job that was cancelled and collected.
            let _ = sender.send(outcome.map(|finish| Box::new(finish) as _));
        };
        std::thread::Builder::new().spawn(run).map_err(|error| error.to_string())?;
        Ok(ExternalPtr::new(Self { progress, outcome, borrowed }))
    }

    fn wait(&mut self, timeout: Duration) -> Result<Outcome, RecvTimeoutError> {
        let outcome = self.outcome.recv_timeout(timeout);
        if !matches!(outcome, Err(RecvTimeoutError::Timeout)) {
            self.borrowed.clear();
        }
        outcome
    }

    /// A list with the `value`, the `error` and its `remedy`, or the current `stage`.
    pub fn poll(&mut self, seconds: f64) -> List {
        let failure = |error: Error| list!(error = error.to_string(), remedy = error.remedy());
        match self.wait(Duration::from_secs_f64(seconds)) {
            Ok(Ok(finish)) => list!(value = finish()),
            Ok(Err(error)) => failure(error),
            Err(RecvTimeoutError::Disconnected) => failure(Error::Cancelled),
            Err(RecvTimeoutError::Timeout) => {
                let stage = self.progress.stage();
                list!(stage = stage.name, done = stage.done as f64, total = stage.total as f64)
            }
        }
    }

    pub fn cancel(&mut self) {
        self.progress.cancel();
        let _ = self.wait(GRACE);
    }
}

impl Drop for Job {
    /// Leaks the input of work that still runs. Waiting for it could hang a forked process.
    fn drop(&mut self) {
        self.progress.cancel();
        let _ = self.wait(Duration::ZERO);
        std::mem::forget(std::mem::take(&mut self.borrowed));
    }
}
