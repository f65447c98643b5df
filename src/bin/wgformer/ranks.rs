//! This process's part in a run: alone, or as one of the ranks that `mpirun` or `srun` started.

use std::ops::ControlFlow;
use std::path::PathBuf;

use wgformer::{Corpus, Device, TrainEvent, TrainOptions, TrainSummary};

use crate::{Failure, Outcome};

/// The variables in which a launcher gives the number of ranks: Open MPI's, MPICH's or Microsoft's,
/// and Slurm's `srun`. The first that is set counts, since `mpirun` may itself run inside Slurm.
const RANK_COUNTS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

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

/// Evidence in the environment that this process may be one of several ranks.
#[derive(Debug, PartialEq)]
struct Launch {
    variable: &'static str,
    /// There are at least this many ranks.
    ranks: usize,
}

impl Launch {
    fn detect(read: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name| read(name)?.parse::<usize>().ok();
        let counted = |variable| Some(Self { variable, ranks: number(variable)? });
        if let Some(launch) = RANK_COUNTS.into_iter().find_map(counted) {
            return (launch.ranks > 1).then_some(launch);
        }
        // PMIx gives a rank and no count. A batch script has `SLURM_NTASKS` and a `SLURM_PROCID`
        // of 0 although it is a single process, so those prove nothing by themselves.
        let (variable, rank) = match (number("PMIX_RANK"), number("SLURM_PROCID")) {
            (Some(rank), _) => ("PMIX_RANK", rank),
            (None, Some(rank @ 1..)) => ("SLURM_PROCID", rank),
            _ => return None,
        };
        Some(Self {
            variable,
            ranks: number("SLURM_NTASKS").unwrap_or(0).max(rank.saturating_add(1)),
        })
    }

    fn refusal(&self, problem: &str) -> Failure {
        let Self { variable, ranks } = self;
        Failure::BadInput(format!(
            "{variable} says that this is one of {ranks} ranks, but {problem}. \
             For independent runs, start each as a single task"
        ))
    }
}

/// Connects to the other ranks, if a launcher started several. No rank may train alone by mistake.
pub fn join() -> Outcome<Ranks> {
    let launch = Launch::detect(|name| std::env::var(name).ok());
    #[cfg(feature = "mpi")]
    {
        let Some(launch) = launch else { return Ok(Ranks { cluster: None }) };
        let cluster = wgformer::Cluster::join()?;
        if cluster.size() < launch.ranks {
            return Err(launch.refusal(&format!(
                "MPI connects only {}; use mpirun, or give srun the --mpi=pmix or --mpi=pmi2 that \
                 this MPI library needs",
                cluster.size()
            )));
        }
        Ok(Ranks { cluster: Some(cluster) })
    }
    #[cfg(not(feature = "mpi"))]
    match launch {
        Some(launch) if launch.ranks > 1 => Err(launch.refusal(
            "this wgformer was built without MPI; install it again with `--features mpi`",
        )),
        _ => Ok(Ranks {}),
    }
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
            crate::interrupt::listen(crate::interrupt::TRAINING_STOPS);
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

#[test]
fn each_launcher_is_detected_and_a_batch_script_is_not() {
    let ranks = |environment: &str| {
        let read = |name: &str| {
            let mut variables = environment.split(' ').filter_map(|each| each.split_once('='));
            variables.find(|(known, _)| *known == name).map(|(_, value)| value.to_owned())
        };
        Launch::detect(read).map(|launch| launch.ranks)
    };
    assert_eq!(ranks("OMPI_COMM_WORLD_SIZE=4 SLURM_STEP_NUM_TASKS=2"), Some(4));
    assert_eq!(ranks("PMI_SIZE=2"), Some(2));
    assert_eq!(ranks("SLURM_STEP_NUM_TASKS=3 SLURM_NTASKS=3 SLURM_PROCID=0 PMIX_RANK=0"), Some(3));
    assert_eq!(ranks("SLURM_STEP_NUM_TASKS=3 SLURM_NTASKS=3 SLURM_PROCID=0"), Some(3));
    assert_eq!(ranks("PMIX_RANK=0"), Some(1));
    assert_eq!(ranks("PMIX_RANK=2"), Some(3));
    assert_eq!(ranks("SLURM_NTASKS=4 SLURM_PROCID=1"), Some(4));
    assert_eq!(ranks("SLURM_NTASKS=4 SLURM_PROCID=0"), None);
    assert_eq!(ranks("SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=4 PMIX_RANK=0"), None);
    assert_eq!(ranks(""), None);
}
