//! Ctrl-C and SIGTERM. The first asks training or the server to finish in good order, and a second ends
//! it at once. Any other command ends at the first.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::terminal::note;

/// What shells report for a command that Ctrl-C ended.
pub const EXIT_CODE: u8 = 130;
pub const TRAINING_STOPS: &str = "stopping after this step; interrupt again to stop without saving";

static HAS_HANDLER: AtomicBool = AtomicBool::new(false);
/// What to say at the first signal, once a command listens for it.
static ACKNOWLEDGEMENT: OnceLock<&str> = OnceLock::new();
static WAS_ASKED_FOR: AtomicBool = AtomicBool::new(false);

/// Keeps an interrupted self-check from being remembered as a crash of the driver. If the caller
/// has set a signal to be ignored, as `nohup` does, this changes nothing.
pub fn install_handler() {
    HAS_HANDLER.store(ctrlc::try_set_handler(on_signal).is_ok(), Relaxed);
}

/// From now on, the first signal only prints `acknowledgement` and sets [`was_asked_for`].
pub fn listen(acknowledgement: &'static str) {
    ACKNOWLEDGEMENT.get_or_init(|| acknowledgement);
    if HAS_HANDLER.swap(true, Relaxed) {
        return;
    }
    // SAFETY: the call takes plain numbers.
    #[cfg(unix)]
    let ignores_hangup = unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN };
    if let Err(error) = ctrlc::set_handler(on_signal) {
        log::warn!("Ctrl-C will end the command at once: {error}");
    }
    // The handler takes SIGHUP too, which `nohup` has asked to be ignored.
    #[cfg(unix)]
    if ignores_hangup {
        // SAFETY: as above.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    }
}

pub fn was_asked_for() -> bool {
    WAS_ASKED_FOR.load(Relaxed)
}

fn on_signal() {
    if let Some(acknowledgement) = ACKNOWLEDGEMENT.get()
        && !WAS_ASKED_FOR.swap(true, Relaxed)
    {
        return note(acknowledgement);
    }
    wgformer::prepare_for_exit();
    // A shell stops a loop or a script only if the command died of the signal.
    #[cfg(unix)]
    if ACKNOWLEDGEMENT.get().is_none() {
        // SAFETY: both calls take plain numbers, and no handler runs afterwards.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::raise(libc::SIGINT);
        }
    }
    std::process::exit(EXIT_CODE.into());
}
