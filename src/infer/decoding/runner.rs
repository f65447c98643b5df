//! Runs the scheduler's steps on the device, and builds the programs that they need.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::capacity::Requirements;
use super::programs::Programs;
use super::scheduler::{ScheduledStep, Scheduler};
use crate::error::{Error, Result};
use crate::gpu::PendingRead;
use crate::kernels::{Executable, Step};
use crate::pretrained::Network;

/// A [`Network`], or a model that has one.
pub(crate) type SharedNetwork = Arc<dyn AsRef<Network> + Send + Sync>;

/// The lock is held only for the host's bookkeeping: never while waiting for the device, and never
/// while a caller's code runs.
#[derive(Clone, Default)]
pub(super) struct SharedScheduler(Arc<Mutex<Scheduler>>);

impl SharedScheduler {
    pub fn lock(&self) -> MutexGuard<'_, Scheduler> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct ModelRunner {
    network: SharedNetwork,
    scheduler: SharedScheduler,
    /// Built for the first requests, and built again only when later ones need more.
    programs: Option<Programs>,
    /// The candidates of the step that the device is working on.
    in_flight: Option<PendingRead>,
}

impl ModelRunner {
    pub fn new(network: SharedNetwork, scheduler: SharedScheduler) -> Self {
        Self { network, scheduler, programs: None, in_flight: None }
    }

    /// Finishes one step and starts the next, so that the device works while callers turn this
    /// step's tokens into text. A failure of the device fails every request.
    pub async fn step(&mut self) {
        if let Err(error) = self.try_step().await {
            self.programs = None;
            self.scheduler.lock().fail(|_| true, &error);
        }
    }

    async fn try_step(&mut self) -> Result<()> {
        if self.in_flight.is_none() {
            self.start_step().await?;
        }
        let Some((pending, programs)) = self.in_flight.take().zip(self.programs.as_mut()) else {
            return Ok(());
        };
        // The next step's tokens are not known yet, but its dispatches are usually this step's.
        programs.decode.encode_ahead();
        let candidates = pending.read().await?;
        let row_length = programs.layout.candidates.columns / 2;
        self.scheduler.lock().update(candidates.as_chunks().0, row_length);
        self.start_step().await
    }

    async fn start_step(&mut self) -> Result<()> {
        let Some(ScheduledStep { sources, targets }) = self.schedule().await? else {
            return Ok(());
        };
        let Programs { encode, decode, layout, reader, .. } =
            self.programs.as_mut().expect("a step is scheduled for existing programs");
        for batch in &sources {
            let encode = encode.as_mut().expect("only a model with an encoder has sources");
            layout.batch.run(encode, batch, Step::default()).await?;
        }
        let rows = targets.choosing_rows();
        let run = layout.batch.run_and_read(
            decode,
            &targets,
            Step::default(),
            &layout.candidates,
            rows,
            reader,
        );
        self.in_flight = Some(run.await?);
        Ok(())
    }

    /// Plans the next step, if there is a request. The programs grow first if they are too small.
    async fn schedule(&mut self) -> Result<Option<ScheduledStep>> {
        loop {
            // One lock covers the check and the plan, so that no larger request comes in between.
            let (requirements, largest) = {
                let mut scheduler = self.scheduler.lock();
                if scheduler.is_idle() {
                    return Ok(None);
                }
                let has_new_requests = scheduler.take_has_new_requests();
                if let Some(programs) = &self.programs
                    && (!has_new_requests || programs.meet(&scheduler.requirements()))
                {
                    return Ok(Some(scheduler.schedule()));
                }
                (scheduler.requirements(), scheduler.largest_request())
            };
            match self.rebuild(requirements).await {
                // The other requests may fit without it.
                Err(error @ Error::OutOfMemory(_)) => {
                    self.scheduler.lock().fail(|id| Some(id) == largest, &error);
                }
                other => other?,
            }
        }
    }

    /// The new programs also serve all earlier requests, if memory allows. Callers that alternate
    /// between settings or sizes then cause no further rebuild.
    pub async fn rebuild(&mut self, requirements: Requirements) -> Result<()> {
        let network = (*self.network).as_ref();
        // The old programs free their memory first.
        let earlier = self.programs.take().map(|programs| programs.built_for);
        let both = earlier.unwrap_or_default().union(&requirements);
        let programs = match Programs::new(network, both).await {
            Err(Error::OutOfMemory(_)) if earlier.is_some() => {
                Programs::new(network, requirements).await?
            }
            other => other?,
        };
        self.scheduler.lock().reset_caches(programs.layout.capacity);
        self.programs = Some(programs);
        Ok(())
    }

    /// The encoder's program, if there is an encoder, and then the decoder's.
    pub fn executables(&self) -> impl Iterator<Item = &Executable> {
        self.programs.iter().flat_map(|programs| programs.encode.iter().chain([&programs.decode]))
    }
}
