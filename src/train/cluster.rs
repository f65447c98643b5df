//! A [`Team`] of MPI processes.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::path::Path;

use mpi::collective::SystemOperation;
use mpi::environment::{Threading, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use super::setup::Task;
use super::team::{Team, follow};
use super::{TrainEvent, TrainOptions, TrainSummary};
use crate::error::{Error, Result};
use crate::kernels::Device;
use crate::text::Corpus;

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
    /// Dropping it waits for all ranks, which is safe only if the run ended well.
    universe: Option<Universe>,
    ended_well: Cell<bool>,
}

impl Cluster {
    /// Starts MPI, which a process can do only once.
    pub fn join() -> Result<Self> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled)
            .ok_or_else(|| Error::Setting("this process has already started MPI".into()))?;
        let world = universe.world();
        let local_rank = world.split_shared(world.rank()).rank() as usize;
        Ok(Self { world, local_rank, universe: Some(universe), ended_well: Cell::new(false) })
    }

    /// Whether this is rank 0.
    pub fn is_leader(&self) -> bool {
        self.rank() == 0
    }

    /// This process's place among those on its machine, by which to choose its adapter.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// [`train`](super::train), with each batch shared among all ranks.
    pub fn lead(
        &self,
        device: &Device,
        corpus: &Corpus,
        valid: Option<&Corpus>,
        folder: impl AsRef<Path>,
        options: &TrainOptions,
        mut on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
    ) -> Result<TrainSummary> {
        let task = Task {
            device,
            corpus,
            valid,
            folder: folder.as_ref(),
            options,
            tuning: Default::default(),
        };
        self.take_part(true, || task.run(self, &mut on_event))
    }

    /// Works for the leader until its run ends. `wants_stop` is asked at each step, and can
    /// interrupt the run as the leader's callback can.
    pub fn follow(&self, device: &Device, mut wants_stop: impl FnMut() -> bool) -> Result<()> {
        self.take_part(false, || follow(self, device, &mut wants_stop))
    }

    fn take_part<T>(&self, as_leader: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.ended_well.set(false);
        if as_leader != self.is_leader() {
            return Err(Error::Setting("rank 0 must lead, and all other ranks follow".into()));
        }
        work().inspect(|_| self.ended_well.set(true))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !self.ended_well.get() {
            std::mem::forget(self.universe.take());
        }
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Cluster(rank {} of {})", self.rank(), self.size())
    }
}

impl Team for Cluster {
    fn rank(&self) -> usize {
        self.world.rank() as usize
    }

    fn size(&self) -> usize {
        self.world.size() as usize
    }

    fn sum(&self, values: &mut [f32]) {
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
