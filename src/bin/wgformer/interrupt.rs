//! Ctrl-C and SIGTERM: the first asks a run to save and stop, and a second ends it at once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::terminal::note;

/// What shells report for a command that Ctrl-C ended.
pub const EXIT_CODE: u8 = 130;

static WAS_ASKED_FOR: AtomicBool = AtomicBool::new(false);

pub fn listen() {
    let listening = ctrlc::set_handler(|| {
        if WAS_ASKED_FOR.swap(true, Relaxed) {
            std::process::exit(EXIT_CODE.into());
        }
        note("stopping after this step; interrupt again to stop without saving");
    });
    if let Err(error) = listening {
        note(format!("warning: Ctrl-C will not save a checkpoint: {error}"));
    }
}

pub fn was_asked_for() -> bool {
    WAS_ASKED_FOR.load(Relaxed)
}
