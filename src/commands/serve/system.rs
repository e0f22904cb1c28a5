//! What a server needs of the operating system: signals, open files, and a word with the service manager.

#[cfg(not(unix))]
pub use other::*;
#[cfg(unix)]
pub use unix::*;

#[cfg(unix)]
mod unix {
    use std::io;
    use std::sync::mpsc::Sender;

    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    use sd_notify::NotifyState;
    use tokio::signal::unix::{SignalKind, signal};

    /// Signals are caught from this call on, and not only once its future is polled.
    pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }

    /// With nothing to reload, SIGHUP does nothing: a service manager's reload must not end the server.
    pub fn reload_on_hangup(reload: Option<Sender<()>>) -> io::Result<()> {
        let mut hangups = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                reload.as_ref().map(|reload| reload.send(()));
            }
        });
        Ok(())
    }

    /// Raises the soft limit as far as it goes, and returns it.
    pub fn raise_file_limit(wanted: u64) -> u64 {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let raise = |to| setrlimit(Resource::Nofile, Rlimit { current: to, maximum });
        // macOS reports no hard limit, and refuses to go that far.
        if raise(maximum).is_err() && current.is_some_and(|current| current < wanted) {
            raise(Some(wanted)).ok();
        }
        getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
    }

    pub fn announce_ready() {
        notify(NotifyState::Ready);
    }

    pub fn announce_stopping() {
        notify(NotifyState::Stopping);
    }

    fn notify(state: NotifyState) {
        if let Err(error) = sd_notify::notify(&[state]) {
            tracing::warn!(%error, "cannot notify the service manager");
        }
    }
}

#[cfg(not(unix))]
mod other {
    use std::io;
    use std::sync::mpsc::Sender;

    pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
        let mut interrupt = tokio::signal::windows::ctrl_c()?;
        Ok(async move { _ = interrupt.recv().await })
    }

    /// There is no such signal. The sender is kept, so that the files are still followed.
    pub fn reload_on_hangup(reload: Option<Sender<()>>) -> io::Result<()> {
        std::mem::forget(reload);
        Ok(())
    }

    pub fn raise_file_limit(wanted: u64) -> u64 {
        wanted
    }

    pub fn announce_ready() {}

    pub fn announce_stopping() {}
}
