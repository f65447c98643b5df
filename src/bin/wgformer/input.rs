//! Reads a file or standard input in windows of up to 1,024 lines, so that memory use is bounded.
//!
//! A thread fills the next window while the model works on this one. A file's windows are always
//! full. A pipe or a terminal may be waiting for an answer, so its window is what has come so far.

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use wgformer::Lines;

use crate::Outcome;

const WINDOW_LINES: usize = 1_024;
const WINDOW_BYTES: usize = 4 << 20;
/// How long a line from a pipe waits for others to share its batch.
const BATCH_WAIT: Duration = Duration::from_millis(10);
const UNPOISONED: &str = "nothing panics while it holds the window";

pub struct Input {
    name: String,
    is_file: bool,
    next: Arc<(Mutex<Window>, Condvar)>,
    /// The number of the current window's first line, and of the next one's.
    first_lines: [usize; 2],
}

#[derive(Default)]
struct Window {
    texts: Vec<String>,
    bytes: usize,
    /// How the input ended, once it has.
    end: Option<wgformer::Result<()>>,
}

impl Window {
    fn can_grow(&self) -> bool {
        self.texts.len() < WINDOW_LINES && self.bytes < WINDOW_BYTES && self.end.is_none()
    }
}

impl Input {
    pub fn open(file: Option<&Path>) -> Outcome<Self> {
        let file = file.filter(|path| path.as_os_str() != "-");
        let name = file.map_or("standard input".into(), |path| path.display().to_string());
        let lines = file.map_or_else(|| Ok(Lines::new(io::stdin(), &name)), Lines::open)?;
        let next = Arc::default();
        let shared = Arc::clone(&next);
        std::thread::spawn(move || fill(lines, &shared));
        // Standard input is a file too, after `< texts.txt`.
        let is_file = file.unwrap_or(Path::new("/dev/stdin")).is_file();
        Ok(Self { name, is_file, next, first_lines: [1, 1] })
    }

    /// The file that `open` reads. Where the system can tell, this also leads to a redirected file.
    pub fn path(file: Option<&Path>) -> &Path {
        file.filter(|path| path.as_os_str() != "-").unwrap_or(Path::new("/dev/stdin"))
    }

    pub fn next_window(&mut self) -> Outcome<Option<Vec<String>>> {
        let (window, changed) = &*self.next;
        let is_early =
            |window: &mut Window| window.can_grow() && (self.is_file || window.texts.is_empty());
        let window =
            changed.wait_while(window.lock().expect(UNPOISONED), is_early).expect(UNPOISONED);
        let (mut window, _) = changed
            .wait_timeout_while(window, BATCH_WAIT, |window| window.can_grow())
            .expect(UNPOISONED);
        // The lines before a bad one are handed out first, and the error on the next call.
        if window.texts.is_empty()
            && let Some(end) = &mut window.end
        {
            std::mem::replace(end, Ok(()))?;
        }
        let texts = std::mem::take(&mut window.texts);
        window.bytes = 0;
        changed.notify_all();
        self.first_lines = [self.first_lines[1], self.first_lines[1] + texts.len()];
        Ok(Some(texts).filter(|texts| !texts.is_empty()))
    }

    /// The file name and line number of a line in the current window, for messages.
    pub fn place(&self, index: usize) -> String {
        format!("{}, line {}", self.name, self.first_lines[0] + index)
    }
}

fn fill(mut lines: Lines, (window, changed): &(Mutex<Window>, Condvar)) {
    loop {
        let line = lines.next().transpose();
        let is_full = |window: &mut Window| !window.can_grow();
        let mut window =
            changed.wait_while(window.lock().expect(UNPOISONED), is_full).expect(UNPOISONED);
        changed.notify_all();
        let Ok(Some(text)) = line else {
            window.end = Some(line.map(drop));
            return;
        };
        window.bytes += text.len();
        window.texts.push(text);
    }
}
