//! Work that takes a millisecond or more, done off the threads that answer other requests.

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::error::ApiError;

/// Turns at such work, one for each processor. That bounds the memory that it takes too.
#[derive(Clone)]
pub(crate) struct Workers(Arc<Semaphore>);

impl Workers {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get))))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let turn = self.0.clone().acquire_owned().await.or(Err(ApiError::Internal))?;
        let done = tokio::task::spawn_blocking(move || {
            let _held_until_done = turn;
            work()
        });
        done.await.or(Err(ApiError::Internal))?
    }

    /// Light work is done in place, since the hand-over would cost more than it does.
    pub async fn run_if<T: Send + 'static>(
        &self,
        is_heavy: bool,
        work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        if is_heavy { self.run(work).await } else { work() }
    }
}
