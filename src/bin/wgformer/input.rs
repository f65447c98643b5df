//! Reads a file or standard input in windows of up to 1,024 lines, so that memory use is bounded.
//!
//! A thread fills the next window while the model works on this one. A file's windows are always
//! full. A pipe or a terminal may be waiting for an answer, so its window is what has come so far.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use wgformer::{Error, Lines};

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
    /// The current window's lines that could not be read, by index.
    faults: BTreeMap<usize, String>,
}

#[derive(Default)]
struct Window {
    texts: Vec<String>,
    /// Why a line could not be read, by its index. Its text is empty.
    faults: BTreeMap<usize, String>,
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
    /// With `keeps_going`, the lines after one that is not text are still read.
    pub fn open(file: Option<&Path>, keeps_going: bool) -> Outcome<Self> {
        let file = file.filter(|path| path.as_os_str() != "-");
        let name = file.map_or("standard input".into(), |path| path.display().to_string());
        let lines = file.map_or_else(|| Ok(Lines::new(io::stdin(), &name)), Lines::open)?;
        let lines = if keeps_going { lines.keep_going() } else { lines };
        let next = Arc::default();
        let shared = Arc::clone(&next);
        std::thread::spawn(move || fill(lines, &shared));
        // Standard input is a file too, after `< texts.txt`.
        let is_file = file.unwrap_or(Path::new("/dev/stdin")).is_file();
        Ok(Self { name, is_file, next, first_lines: [1, 1], faults: BTreeMap::new() })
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
        // The lines that were read are handed out first, and a failure to read on the next call.
        if window.texts.is_empty()
            && let Some(end) = &mut window.end
        {
            std::mem::replace(end, Ok(()))?;
        }
        let texts = std::mem::take(&mut window.texts);
        self.faults = std::mem::take(&mut window.faults);
        window.bytes = 0;
        changed.notify_all();
        self.first_lines = [self.first_lines[1], self.first_lines[1] + texts.len()];
        Ok(Some(texts).filter(|texts| !texts.is_empty()))
    }

    /// The file name and line number of a line in the current window, for messages.
    pub fn place(&self, index: usize) -> String {
        format!("{}, line {}", self.name, self.line_number(index))
    }

    /// Counts from 1.
    pub fn line_number(&self, index: usize) -> usize {
        self.first_lines[0] + index
    }

    /// Why a line of the current window could not be read, if it could not.
    pub fn fault(&self, index: usize) -> Option<Error> {
        self.faults.get(&index).cloned().map(Error::Setting)
    }
}

fn fill(mut lines: Lines, (window, changed): &(Mutex<Window>, Condvar)) {
    loop {
        let line = lines.next().transpose();
        let is_full = |window: &mut Window| !window.can_grow();
        let mut window =
            changed.wait_while(window.lock().expect(UNPOISONED), is_full).expect(UNPOISONED);
        changed.notify_all();
        let text = match line {
            Ok(Some(text)) => text,
            Err(Error::File { line: Some(_), problem, .. }) => {
                let index = window.texts.len();
                window.faults.insert(index, problem);
                String::new()
            }
            end => {
                window.end = Some(end.map(drop));
                return;
            }
        };
        window.bytes += text.len();
        window.texts.push(text);
    }
}
