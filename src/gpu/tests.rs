//! Waiting for the device, under `block_on` and under another executor, and dropped submissions.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::task::{Context, Waker};

use super::context::lock;
use super::wait::Signal;
use super::{Access, Arguments, Buffer, Dispatch, Gpu, Pace, Reader, Replay, Stopwatch, block_on};
use crate::error::Error;

/// A program of `dispatches` that each add the uploaded word to a total.
struct Adder {
    gpu: Gpu,
    replay: Replay,
    arguments: Vec<Arguments>,
    addend: Buffer,
    total: Buffer,
}

impl Adder {
    fn new(dispatches: usize, flops_each: u64) -> Self {
        const WGSL: &str = "
            @group(0) @binding(1) var<storage, read> addend: u32;
            @group(0) @binding(2) var<storage, read_write> total: u32;
            @compute @workgroup_size(1) fn main() { total += addend; }";
        let gpu = block_on(Gpu::open(None, None)).unwrap();
        let [addend, total] = [(); 2].map(|()| Buffer::declare(1));
        for buffer in [&addend, &total] {
            gpu.allocate(std::slice::from_ref(buffer)).unwrap();
        }
        let storage = [(1, Access::Read), (2, Access::ReadWrite)];
        let pipeline = gpu.pipeline("adder", WGSL, &storage, true).unwrap();
        let dispatch = |_| Dispatch {
            pipeline: pipeline.clone(),
            bindings: vec![(1, addend.clone()), (2, total.clone())],
        };
        let list = (0..dispatches).map(dispatch).collect();
        let replay = Replay::new(&gpu, list, addend.words(), Pace::new(false)).unwrap();
        let arguments = |_| Arguments { parameters: [0; _], workgroups: [1; 3], flops: flops_each };
        Self { gpu, replay, arguments: (0..dispatches).map(arguments).collect(), addend, total }
    }

    /// Queues a run, and a read of the total after it.
    async fn add(&mut self, addend: u32, reader: &mut Reader) -> super::QueuedRead {
        let request = reader.request(&self.gpu, &self.total, 0, 1).await.unwrap();
        let uploads = [(&self.addend, &[addend][..])];
        let run = self.replay.run(&self.gpu, &uploads, &self.arguments, Some(request));
        run.await.unwrap().unwrap()
    }

    /// Keeps the poller thread busy, and so every wait pending, until the result is dropped.
    fn stall_poller(&self) -> mpsc::Sender<()> {
        let (sender, receiver) = mpsc::channel();
        assert!(is_pending(self.gpu.poller.run(move || receiver.recv().is_ok())));
        sender
    }
}

/// Polls a future once, outside `block_on`, and drops it.
fn is_pending(future: impl Future) -> bool {
    pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

#[test]
fn two_reads_are_in_flight_and_each_joins_its_runs_last_submission() {
    for (flops_each, submissions_per_run) in [(1, 1), (u64::MAX / 4, 3)] {
        let mut adder = Adder::new(3, flops_each);
        let [mut first, mut second] = [(); 2].map(|()| Reader::new(&adder.gpu, 1).unwrap());
        let before = adder.gpu.counters.submissions.load(Relaxed);
        // `pollster` alone stands for an application's executor.
        pollster::block_on(async {
            for round in 0..3 {
                let earlier = adder.add(1, &mut first).await;
                let later = adder.add(10, &mut second).await;
                assert_eq!(later.read(&adder.gpu).await.unwrap(), [33 * round + 33]);
                assert_eq!(earlier.read(&adder.gpu).await.unwrap(), [33 * round + 3]);
            }
        });
        let submissions = adder.gpu.counters.submissions.load(Relaxed) - before;
        assert_eq!(submissions, 6 * submissions_per_run);
    }
}

#[test]
fn a_wait_is_pending_under_another_executor_and_can_be_dropped() {
    let mut adder = Adder::new(1, 1);
    let mut reader = Reader::new(&adder.gpu, 1).unwrap();
    let stall = adder.stall_poller();
    assert!(is_pending(adder.gpu.finish()));
    assert!(is_pending(reader.read::<u32>(&adder.gpu, &adder.total, 0, 1)));
    // `block_on` needs no poller thread, and the reader survived the dropped read.
    let queued = block_on(adder.add(7, &mut reader));
    assert!(is_pending(queued.read(&adder.gpu)));
    drop(stall);
    assert_eq!(pollster::block_on(queued.read(&adder.gpu)).unwrap(), [7]);
}

#[test]
fn a_run_that_is_dropped_between_submissions_leaves_the_program_usable() {
    let mut adder = Adder::new(2, u64::MAX / 4);
    let mut reader = Reader::new(&adder.gpu, 1).unwrap();
    adder.replay.pace = Pace::new(true);
    let stall = adder.stall_poller();
    let uploads = [(&adder.addend, &[1][..])];
    assert!(is_pending(adder.replay.run(&adder.gpu, &uploads, &adder.arguments, None)));
    drop(stall);
    for expected in [21, 41, 61] {
        let queued = block_on(adder.add(10, &mut reader));
        assert_eq!(block_on(queued.read(&adder.gpu)).unwrap(), [expected]);
    }
}

#[test]
fn a_lost_device_fails_a_wait_under_another_executor() {
    let adder = Adder::new(1, 1);
    let mut reader = Reader::new(&adder.gpu, 1).unwrap();
    adder.gpu.lose();
    assert!(pollster::block_on(reader.read::<u32>(&adder.gpu, &adder.total, 0, 1)).is_err());
}

#[test]
fn any_dropped_submission_of_a_run_is_a_lost_device() {
    for dropped in 0..3 {
        let mut adder = Adder::new(3, u64::MAX / 4);
        let [mut first, mut second] = [(); 2].map(|()| Reader::new(&adder.gpu, 1).unwrap());
        let earlier = block_on(adder.add(1, &mut first));
        adder.gpu.drop_submission_after(dropped);
        let later = block_on(adder.add(10, &mut second));
        assert_eq!(block_on(earlier.read(&adder.gpu)).unwrap(), [3]);
        assert!(matches!(block_on(later.read(&adder.gpu)), Err(Error::DeviceLost(_))));
        assert!(matches!(block_on(adder.gpu.finish()), Err(Error::DeviceLost(_))));
    }
}

#[test]
fn a_dropped_copy_is_a_lost_device_and_never_gives_the_last_reads_data() {
    // A write, a clear and a read are one submission each.
    for dropped in 0..3 {
        let Adder { gpu, addend, total, .. } = Adder::new(1, 1);
        let mut reader = Reader::new(&gpu, 1).unwrap();
        assert_eq!(block_on(reader.read::<u32>(&gpu, &total, 0, 1)).unwrap(), [0]);
        gpu.drop_submission_after(dropped);
        block_on(gpu.write(&addend, 0, &[5u32])).unwrap();
        gpu.clear(&total);
        let read = block_on(reader.read::<u32>(&gpu, &addend, 0, 1));
        assert!(matches!(read, Err(Error::DeviceLost(_))), "{read:?}");
    }
}

#[test]
fn timed_work_is_split_into_submissions_and_a_dropped_one_gives_no_time() {
    let mut adder = Adder::new(1, 15_000_000_000);
    let mut reader = Reader::new(&adder.gpu, 1).unwrap();
    block_on(adder.add(1, &mut reader));
    let Adder { gpu, replay, arguments, .. } = &adder;
    let mut stopwatch = Stopwatch::new(gpu).unwrap();
    let mut time = |repeats| {
        let before = gpu.counters.submissions.load(Relaxed);
        let indices = std::iter::repeat_n(0, repeats);
        let seconds = block_on(replay.time(gpu, &mut stopwatch, arguments, indices));
        seconds.map(|_| gpu.counters.submissions.load(Relaxed) - before)
    };
    assert_eq!(time(6).unwrap() - time(2).unwrap(), 2);
    gpu.drop_submission_after(1);
    assert!(matches!(time(6), Err(Error::DeviceLost(_))));
}

#[test]
fn an_error_scope_that_settles_late_fails_the_next_wait_only() {
    let gpu = block_on(Gpu::open(None, None)).unwrap();
    let ready = Signal::new();
    let signal = ready.clone();
    lock(&gpu.unsettled_scopes).push(Box::pin(async move {
        signal.wait().await;
        Some(wgpu::Error::OutOfMemory { source: "injected".into() })
    }));
    assert!(is_pending(gpu.settle_error_scopes()));
    ready.set(());
    assert!(matches!(block_on(gpu.finish()), Err(Error::OutOfMemory(_))));
    block_on(gpu.finish()).unwrap();
}
