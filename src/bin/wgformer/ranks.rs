//! This process's part in a run: alone, or as one of the ranks that `mpirun` started.

use std::ops::ControlFlow;
use std::path::PathBuf;

use wgformer::{Corpus, Device, TrainEvent, TrainOptions, TrainSummary};

use crate::Outcome;

/// The variables in which the launchers of Open MPI, MPICH and Microsoft MPI give the rank count.
const RANK_COUNTS: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// The run that the leading rank carries out.
pub struct Job {
    pub device: Device,
    pub corpus: Corpus,
    pub valid: Option<Corpus>,
    pub folder: PathBuf,
    pub options: TrainOptions,
}

pub struct Ranks {
    #[cfg(feature = "mpi")]
    cluster: Option<wgformer::Cluster>,
}

fn is_one_of_several() -> bool {
    RANK_COUNTS.iter().any(|name| std::env::var(name).is_ok_and(|count| count != "1"))
}

#[cfg(feature = "mpi")]
pub fn join() -> Outcome<Ranks> {
    Ok(Ranks { cluster: is_one_of_several().then(wgformer::Cluster::join).transpose()? })
}

#[cfg(not(feature = "mpi"))]
pub fn join() -> Outcome<Ranks> {
    let problem = "this wgformer was built without MPI; install it again with `--features mpi`";
    if is_one_of_several() { Err(crate::Failure::BadInput(problem.into())) } else { Ok(Ranks {}) }
}

impl Ranks {
    pub fn local_rank(&self) -> usize {
        #[cfg(feature = "mpi")]
        if let Some(cluster) = &self.cluster {
            return cluster.local_rank();
        }
        0
    }

    /// Works for the leader until its run ends, and returns true. In the leader it returns false.
    #[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
    pub fn follow(&self, open_device: impl Fn() -> Outcome<Device>) -> Outcome<bool> {
        #[cfg(feature = "mpi")]
        if let Some(cluster) = self.cluster.as_ref().filter(|cluster| !cluster.is_leader()) {
            crate::interrupt::listen();
            cluster.follow(&open_device()?, crate::interrupt::was_asked_for)?;
            return Ok(true);
        }
        Ok(false)
    }

    pub fn lead(
        &self,
        job: &Job,
        on_event: &mut dyn FnMut(&TrainEvent) -> ControlFlow<()>,
    ) -> wgformer::Result<TrainSummary> {
        let Job { device, corpus, valid, folder, options } = job;
        #[cfg(feature = "mpi")]
        if let Some(cluster) = &self.cluster {
            return cluster.lead(device, corpus, valid.as_ref(), folder, options, on_event);
        }
        wgformer::train(device, corpus, valid.as_ref(), folder, options, on_event)
    }
}
