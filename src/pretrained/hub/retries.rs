//! Why a request failed, and whether to try it again.

use std::fmt;
use std::time::Duration;

use super::cancellation::Cancellation;
use crate::error::{Error, with_causes};

/// The most tries in a row that bring no new bytes.
const MAX_FAILURES: u32 = 5;
/// The same for failures that each cost a whole timeout or a whole download.
const MAX_SLOW_FAILURES: u32 = 2;
/// The most tries for one file, even if each brings new bytes.
const MAX_TRIES: u32 = 64;
/// The longest wait, in all, that `Retry-After` headers can ask for.
const MAX_REQUESTED_WAIT: Duration = Duration::from_secs(20);

pub(super) type Attempt<T> = Result<T, Failure>;

pub(super) enum Failure {
    Status {
        code: u16,
        /// The hub's `X-Error-Code`, such as `GatedRepo`.
        reason: String,
        retry_after: Option<Duration>,
    },
    Timeout,
    /// The connection could not be made, or broke.
    Connection(String),
    /// The answer is not what was asked for, as when a proxy or a login page answers instead.
    WrongAnswer(String),
    WrongHash,
    /// A cause on this machine, such as a full disk or a cancellation.
    Local(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Local(error)
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::Timeout,
            ureq::Error::Io(error) => Self::Connection(with_causes(&error)),
            error => Self::Connection(with_causes(&error)),
        }
    }
}

/// The cause and the remedy.
impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const IN_THE_WAY: &str =
            "check HF_ENDPOINT, and whether a proxy or a login page is in the way";
        match self {
            Self::Status { code, retry_after, .. } => {
                let status = ureq::http::StatusCode::from_u16(*code).unwrap_or_default();
                write!(formatter, "the server answered {status}; ")?;
                match (code, retry_after) {
                    (_, Some(wait)) => write!(formatter, "try again in {} s", wait.as_secs()),
                    (429, _) => write!(formatter, "try again later, or set HF_TOKEN"),
                    (401 | 403, _) => write!(formatter, "check HF_TOKEN, and any proxy"),
                    (500.., _) => write!(formatter, "try again later"),
                    _ => formatter.write_str(IN_THE_WAY),
                }
            }
            Self::Timeout => formatter.write_str(
                "the server stopped answering; try again, or raise HF_HUB_DOWNLOAD_TIMEOUT and \
                 HF_HUB_ETAG_TIMEOUT",
            ),
            Self::Connection(cause) => {
                write!(formatter, "{cause}; check the network, any proxy and HF_ENDPOINT")
            }
            Self::WrongAnswer(problem) => write!(formatter, "{problem}; {IN_THE_WAY}"),
            Self::WrongHash => {
                write!(
                    formatter,
                    "its bytes do not have the hash that the hub states; {IN_THE_WAY}"
                )
            }
            Self::Local(error) => error.fmt(formatter),
        }
    }
}

/// Counts the failures of one request or one download.
pub(super) struct Retries<'a> {
    first_delay: Duration,
    cancellation: &'a Cancellation,
    tries: u32,
    failures: u32,
    slow_failures: u32,
    requested_wait: Duration,
}

impl<'a> Retries<'a> {
    pub fn new(first_delay: Duration, cancellation: &'a Cancellation) -> Self {
        let requested_wait = Duration::ZERO;
        Self { first_delay, cancellation, tries: 0, failures: 0, slow_failures: 0, requested_wait }
    }

    /// Calls `request` until it succeeds, or may not be tried again.
    pub fn run<T>(mut self, request: impl Fn() -> Attempt<T>) -> Attempt<T> {
        loop {
            match request() {
                Err(failure) => self.wait_after(failure)?,
                success => return success,
            }
        }
    }

    /// Forgets the failures so far, because a download has come further than before.
    pub fn record_progress(&mut self) {
        self.failures = 0;
        self.slow_failures = 0;
    }

    /// Waits before the next try, or gives the failure back if there should be none.
    pub fn wait_after(&mut self, failure: Failure) -> Attempt<()> {
        let mut delay = self.first_delay * 2u32.pow(self.failures);
        self.tries += 1;
        self.failures += 1;
        match failure {
            Failure::Status { code: 408 | 429 | 500.., retry_after, .. } => {
                let requested = retry_after.unwrap_or_default();
                self.requested_wait = self.requested_wait.saturating_add(requested);
                delay = delay.max(requested);
            }
            Failure::Status { .. } | Failure::Local(_) => return Err(failure),
            Failure::Timeout | Failure::WrongHash => self.slow_failures += 1,
            Failure::Connection(_) | Failure::WrongAnswer(_) => {}
        }
        if self.tries >= MAX_TRIES
            || self.failures >= MAX_FAILURES
            || self.slow_failures >= MAX_SLOW_FAILURES
            || self.requested_wait > MAX_REQUESTED_WAIT
        {
            return Err(failure);
        }
        log::info!("trying again in {delay:?}: {failure}");
        Ok(self.cancellation.sleep(delay)?)
    }
}
