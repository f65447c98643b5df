//! Ctrl-C and SIGTERM. In training, the first asks the run to save and stop, and a second ends it at
//! once. Any other command ends at the first.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::terminal::note;

/// What shells report for a command that Ctrl-C ended.
pub const EXIT_CODE: u8 = 130;

static HAS_HANDLER: AtomicBool = AtomicBool::new(false);
static IS_LISTENING: AtomicBool = AtomicBool::new(false);
static WAS_ASKED_FOR: AtomicBool = AtomicBool::new(false);

/// Keeps an interrupted self-check from being remembered as a crash of the driver. If the caller
/// has set a signal to be ignored, as `nohup` does, this changes nothing.
pub fn install_handler() {
    HAS_HANDLER.store(ctrlc::try_set_handler(on_signal).is_ok(), Relaxed);
}

/// From now on, the first signal only sets [`was_asked_for`].
pub fn listen() {
    IS_LISTENING.store(true, Relaxed);
    if !HAS_HANDLER.swap(true, Relaxed)
        && let Err(error) = ctrlc::set_handler(on_signal)
    {
        log::warn!("Ctrl-C will not save a checkpoint: {error}");
    }
}

pub fn was_asked_for() -> bool {
    WAS_ASKED_FOR.load(Relaxed)
}

fn on_signal() {
    let is_listening = IS_LISTENING.load(Relaxed);
    if is_listening && !WAS_ASKED_FOR.swap(true, Relaxed) {
        return note("stopping after this step; interrupt again to stop without saving");
    }
    wgformer::prepare_for_exit();
    // A shell stops a loop or a script only if the command died of the signal.
    #[cfg(unix)]
    if !is_listening {
        // SAFETY: both calls take plain numbers, and no handler runs afterwards.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::raise(libc::SIGINT);
        }
    }
    std::process::exit(EXIT_CODE.into());
}
