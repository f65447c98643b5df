//! A run with no disk, no system clock and no blocking wait, as a browser would make it.

use std::cell::Cell;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::runs::{Toy, reversals};
use crate::train::events::{Listener, TrainEvent};
use crate::train::in_memory::Memory;
use crate::train::report::{METRICS_FILE, Measurement, REPORT_FILE};
use crate::train::run::{Request, run};
use crate::train::step::SingleProcess;
use crate::{ModelFiles, Result, TrainEnding, TrainedModel, Translator, train_in_memory};

/// Unlike the library's own `block_on`, another executor makes every wait return `Pending`.
fn train_until(toy: &Toy, last_step: usize) -> Result<TrainedModel> {
    let on_event = |event: &TrainEvent| match event {
        TrainEvent::Stepped(progress) if progress.step == last_step => Break(()),
        _ => Continue(()),
    };
    let corpus = reversals(100..200);
    pollster::block_on(train_in_memory(
        &toy.device,
        &corpus,
        Some(&toy.valid),
        &toy.options,
        on_event,
    ))
}

#[test]
fn a_run_in_memory_learns_the_same_weights_as_one_in_a_folder() {
    let toy = Toy::new(|options| options.resume = false);
    let trained = train_until(&toy, usize::MAX).unwrap();
    assert_eq!(trained.summary.steps, 20);
    assert!(toy.final_weights() == trained.files["model.safetensors"]);
    assert!(str::from_utf8(&trained.files[REPORT_FILE]).unwrap().contains("Training: finished"));
}

#[test]
fn a_run_in_memory_that_is_stopped_gives_a_model_that_loads() {
    let toy = Toy::new(|options| options.resume = false);
    let trained = train_until(&toy, 3).unwrap();
    assert_eq!((trained.summary.ending, trained.summary.steps), (TrainEnding::Interrupted, 3));
    let files = ModelFiles::from_bytes(trained.files);
    let translator = Translator::from_files(&toy.device, &files, &Default::default()).unwrap();
    assert_eq!(translator.model_info().parameters, trained.summary.parameters as u64);

    let error = train_until(&Toy::new(|options| options.resume = true), 3).unwrap_err();
    assert!(error.to_string().contains("cannot `resume`"), "{error}");
}

#[test]
fn the_total_time_includes_the_last_validation() {
    let toy = Toy::new(|options| options.max_steps = Some(2));
    let request = Request {
        device: &toy.device,
        corpus: &reversals(100..200),
        valid: Some(&toy.valid),
        options: &toy.options,
        tuning: Default::default(),
    };
    // The clock advances a millisecond at each reading, and an hour in each validation.
    let time = Cell::new(Duration::ZERO);
    let clock = || time.replace(time.get() + Duration::from_millis(1));
    let on_event = &mut |event: &TrainEvent| {
        if let TrainEvent::Working(activity) = event
            && (&*activity.description, activity.done) == ("validating", Some(0.0))
        {
            time.set(time.get() + Duration::from_secs(3_600));
        }
        Continue(())
    };
    let listener = Listener { on_event, wants_stop: false };
    let mut memory = Memory::default();
    let running = run(request, None, &SingleProcess, &mut memory, &clock, listener);
    assert!(pollster::block_on(running).unwrap().seconds > 3_600.0);

    let text = |name| str::from_utf8(&memory.report[name]).unwrap();
    assert!(text(REPORT_FILE).contains(r#"1.0 h</dd><dd class="note">in all"#));
    let last: Measurement =
        serde_json::from_str(text(METRICS_FILE).lines().last().unwrap()).unwrap();
    assert!(last.seconds > 3_600.0);
}
