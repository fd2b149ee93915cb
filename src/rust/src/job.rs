//! Work that runs off R's thread. R polls it, and so handles Ctrl-C and progress bars itself.

use crate::convert::one_based;
use extendr_api::prelude::*;
use spaceflow_core::features::{OwnedCounts, Source, Visitor};
use spaceflow_core::{Error, Progress, Status, with_threads};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// How long a cancelled job is given to let go of its input.
const GRACE: Duration = Duration::from_millis(400);

/// The largest freed buffer that the allocator keeps for reuse during a job.
const KEPT_KIB: std::ffi::c_long = 4 << 20;

/// Builds the result on R's thread.
type Outcome = spaceflow_core::Result<Box<dyn FnOnce() -> List + Send>>;

enum Message {
    Ended(Outcome),
    /// The work waits for the counts of these cells.
    Wants(Vec<usize>, Sender<OwnedCounts>),
}

/// Counts that R reads when the work asks for them.
pub struct Requests(Sender<Message>);

impl Source for Requests {
    fn visit(&self, cells: &[usize], visitor: Visitor) -> spaceflow_core::Result<()> {
        let (reply, block) = channel();
        self.0.send(Message::Wants(cells.to_vec(), reply)).map_err(|_| Error::Cancelled)?;
        let block = block.recv().map_err(|_| Error::Cancelled)?;
        block.matrix().visit(&(0..cells.len()).collect::<Vec<_>>(), visitor)
    }
}

pub struct Job {
    progress: Arc<Progress>,
    messages: Receiver<Message>,
    /// Where the counts go that the work waits for.
    reply: Option<Sender<OwnedCounts>>,
    /// The R vectors that the work reads, until it has ended.
    borrowed: Vec<Robj>,
}

impl Job {
    pub fn start<Finish: FnOnce() -> List + Send + 'static>(
        threads: Option<usize>,
        borrowed: Vec<Robj>,
        work: impl FnOnce(&Progress) -> spaceflow_core::Result<Finish> + Send + 'static,
    ) -> extendr_api::Result<ExternalPtr<Self>> {
        Self::start_reading(threads, borrowed, |_, progress| work(progress))
    }

    pub fn start_reading<Finish: FnOnce() -> List + Send + 'static>(
        threads: Option<usize>,
        borrowed: Vec<Robj>,
        work: impl FnOnce(&Requests, &Progress) -> spaceflow_core::Result<Finish> + Send + 'static,
    ) -> extendr_api::Result<ExternalPtr<Self>> {
        // By default, mimalloc too gives back buffers of 32 MB or more the moment they are freed.
        mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, KEPT_KIB);
        let (progress, (sender, messages)) = (Arc::new(Progress::default()), channel());
        let (shared, requests) = (Arc::clone(&progress), Requests(sender));
        let run = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                with_threads(threads, || work(&requests, &shared))
            }));
            let outcome = outcome.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                Err(Error::Internal(
                    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("panic").into(),
                ))
            });
            // Hands the freed memory back to the system.
            mimalloc::collect(true);
            // Nobody listens to a job that was cancelled and collected.
            let _ = requests.0.send(Message::Ended(outcome.map(|finish| Box::new(finish) as _)));
        };
        std::thread::Builder::new().spawn(run).map_err(|error| error.to_string())?;
        Ok(ExternalPtr::new(Self { progress, messages, reply: None, borrowed }))
    }

    fn wait(&mut self, timeout: Duration) -> Result<Message, RecvTimeoutError> {
        let message = self.messages.recv_timeout(timeout);
        if matches!(message, Ok(Message::Ended(_)) | Err(RecvTimeoutError::Disconnected)) {
            self.borrowed.clear();
        }
        message
    }

    /// A list with the `value`, the `error` and its `remedy`, or the current `stage` and any cells
    /// that are `wanted`.
    pub fn poll(&mut self, seconds: f64) -> List {
        let failure = |error: Error| list!(error = error.to_string(), remedy = error.remedy());
        match self.wait(Duration::from_secs_f64(seconds)) {
            Ok(Message::Ended(Ok(finish))) => list!(value = finish()),
            Ok(Message::Ended(Err(error))) => failure(error),
            Ok(Message::Wants(cells, reply)) => {
                self.reply = Some(reply);
                self.state(cells)
            }
            Err(RecvTimeoutError::Disconnected) => failure(Error::Cancelled),
            Err(RecvTimeoutError::Timeout) => self.state(Vec::new()),
        }
    }

    fn state(&self, wanted: Vec<usize>) -> List {
        let Status { name, done, total } = self.progress.status();
        list!(stage = name, done = done as f64, total = total as f64, wanted = one_based(wanted))
    }

    pub fn supply(&mut self, block: OwnedCounts) {
        // Work that has stopped no longer needs it.
        let _ = self.reply.take().map(|reply| reply.send(block));
    }

    pub fn cancel(&mut self) {
        self.progress.cancel();
        self.reply = None;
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
