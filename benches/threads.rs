//! How much threads gain by sharing batches: each translates one line at a time.
//!
//! `cargo bench --bench threads -- LINES` runs t5-small on the first 128 English lines of that file,
//! first on one thread and then on 16, and checks that every translation is the same.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use wgformer::{TranslateOptions, Translation, Translator};

const LINES: usize = 128;
const THREADS: usize = 16;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Some(path) = std::env::args().skip(1).find(|argument| !argument.starts_with("--")) else {
        println!("threads: not run, because no file of English lines was named");
        return Ok(());
    };
    let text = std::fs::read_to_string(path)?;
    let lines: Vec<_> = text.lines().take(LINES).collect();
    let translator = Translator::load("google-t5/t5-small")?;
    let options = TranslateOptions::default().prefix("translate English to German: ");

    // This compiles the shaders and sizes the caches.
    translate_on_threads(&translator, &lines[..lines.len().min(2 * THREADS)], &options, THREADS)?;
    let mut runs = Vec::new();
    for threads in [1, THREADS] {
        let started = Instant::now();
        let translations = translate_on_threads(&translator, &lines, &options, threads)?;
        let tokens: usize = translations.iter().map(|each| each.token_ids.len()).sum();
        let rate = tokens as f64 / started.elapsed().as_secs_f64();
        println!("threads: {threads}, tokens a second: {rate:.1}");
        runs.push((rate, translations));
    }
    let same = runs[0].1.iter().zip(&runs[1].1).filter(|(a, b)| a.text == b.text).count();
    println!(
        "{:.2}× as fast; the same text on {same} of {} lines",
        runs[1].0 / runs[0].0,
        lines.len()
    );
    Ok(())
}

/// Each thread takes the next untranslated line, until there is none. Results are in the lines' order.
fn translate_on_threads(
    translator: &Translator,
    lines: &[&str],
    options: &TranslateOptions,
    threads: usize,
) -> wgformer::Result<Vec<Translation>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let translate = |index: usize| (index, translator.translate(&[lines[index]], options));
        indices.take_while(|&index| index < lines.len()).map(translate).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("no thread panics")).collect()
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| Ok(result?.remove(0))).collect()
}
