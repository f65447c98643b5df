//! A [`Communicator`] over MPI.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::path::Path;

use mpi::collective::SystemOperation;
use mpi::environment::{Threading, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Root};

use super::in_folder::train_in_folder;
use crate::error::{Error, Result};
use crate::gpu::block_on;
use crate::kernels::Device;
use crate::text::Corpus;
use crate::train::events::{TrainEvent, TrainSummary};
use crate::train::run::Request;
use crate::train::settings::TrainOptions;
use crate::train::step::{Communicator, follow};

/// MPI counts a message's elements in an `i32`.
const LARGEST_MESSAGE: usize = 1 << 24;

/// The processes that `mpirun` started, training one model together. It needs the `mpi` feature.
///
/// The leader calls [`lead`](Self::lead), and only it needs the files. All others call
/// [`follow`](Self::follow). A process that gets an error must exit, so that the launcher ends the
/// others.
pub struct Cluster {
    world: SimpleCommunicator,
    local_rank: usize,
    /// Dropping it finalizes MPI and waits for all ranks, which would hang after an error.
    universe: Option<Universe>,
    succeeded: Cell<bool>,
}

impl Cluster {
    /// Starts MPI, which a process can do only once.
    pub fn join() -> Result<Self> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled)
            .ok_or_else(|| Error::Setting("this process has already started MPI".into()))?;
        let world = universe.world();
        let local_rank = world.split_shared(world.rank()).rank() as usize;
        Ok(Self { world, local_rank, universe: Some(universe), succeeded: Cell::new(false) })
    }

    /// Whether this is rank 0.
    pub fn is_leader(&self) -> bool {
        self.rank() == 0
    }

    /// The number of ranks. It is 1 if MPI could not find the processes that a launcher started.
    pub fn size(&self) -> usize {
        self.world.size() as usize
    }

    /// This process's index among the ranks on its machine. Use it to choose an adapter.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// [`train`](crate::train()), with each batch split among all ranks (data parallelism).
    pub fn lead(
        &self,
        device: &Device,
        corpus: &Corpus,
        valid: Option<&Corpus>,
        folder: impl AsRef<Path>,
        options: &TrainOptions,
        mut on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
    ) -> Result<TrainSummary> {
        let request = Request { device, corpus, valid, options, tuning: Default::default() };
        self.run_as(true, || train_in_folder(request, folder.as_ref(), self, &mut on_event))
    }

    /// Computes gradients for the leader until its run ends. `wants_stop` is called at each step, and can
    /// interrupt the run as the leader's callback can.
    pub fn follow(&self, device: &Device, mut wants_stop: impl FnMut() -> bool) -> Result<()> {
        self.run_as(false, || block_on(follow(self, device, &mut wants_stop)))
    }

    fn run_as<T>(&self, leader: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.succeeded.set(false);
        if leader != self.is_leader() {
            return Err(Error::Setting("rank 0 must lead, and all other ranks follow".into()));
        }
        work().inspect(|_| self.succeeded.set(true))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !self.succeeded.get() {
            std::mem::forget(self.universe.take());
        }
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Cluster(rank {} of {})", self.rank(), self.size())
    }
}

impl Communicator for Cluster {
    fn rank(&self) -> usize {
        self.world.rank() as usize
    }

    fn size(&self) -> usize {
        self.world.size() as usize
    }

    fn all_reduce(&self, values: &mut [f32]) {
        for part in values.chunks_mut(LARGEST_MESSAGE) {
            let own = part.to_vec();
            self.world.all_reduce_into(&own[..], part, SystemOperation::sum());
        }
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) {
        let (leader, mut length) = (self.world.process_at_rank(0), bytes.len() as u64);
        leader.broadcast_into(&mut length);
        bytes.resize(length as usize, 0);
        bytes.chunks_mut(LARGEST_MESSAGE).for_each(|part| leader.broadcast_into(part));
    }
}
