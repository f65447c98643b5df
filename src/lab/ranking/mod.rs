//! Ranks the variants of operations, and a user's shaders and sweeps among them.

mod interleaving;
mod table;
mod ties;

use std::collections::VecDeque;

use serde::Deserialize;
use table::TableRun;
pub use table::{LeftOut, RankedTable};

use super::custom::{CustomVariants, ShaderSource, Sweep};
use super::{Status, named_or_all};
use crate::error::{Result, require};
use crate::kernels::tuning::Workload;
use crate::kernels::{Device, Operation, Precision};

/// What to rank.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RankingOptions {
    /// By default, the operations of `shaders`, or else all.
    pub operation: Option<String>,
    /// The shapes to time. Each is used for the operations that can parse it. By default, shapes
    /// that suit the adapter.
    pub shapes: Vec<String>,
    /// WGSL files to rank beside our variants.
    pub shaders: Vec<ShaderSource>,
    /// The variant that `shaders` are modified copies of or, without shaders, the one to sweep. By
    /// default, the one that each file names or is most similar to, or one that has the constants.
    pub like: Option<String>,
    /// Constants whose every combination is ranked: those of `shaders`, or else of one of our variants.
    pub sweep: Vec<Sweep>,
    /// The precision for which a variant is marked as chosen.
    pub precision: Precision,
}

/// Operations and shapes that are ready to be timed, a table at a time.
pub struct Ranking {
    device: Device,
    workloads: VecDeque<Workload>,
    custom: CustomVariants,
}

impl Ranking {
    /// Reads the shapes, the shaders and the sweep, and runs nothing.
    pub fn new(device: &Device, options: &RankingOptions) -> Result<Self> {
        let RankingOptions { operation, shapes, shaders, like, sweep, precision } = options;
        let device = device.with_precision(*precision);
        let mut operations = named_or_all(operation.as_deref())?;
        let mut custom = CustomVariants::new(sweep)?;
        for source in shaders {
            custom.add_shader(&device, source, &operations, like.as_deref())?;
        }
        if !shaders.is_empty() {
            operations.retain(|each| custom.serves(each));
        }
        let sweeps_ours = shaders.is_empty() && !sweep.is_empty();
        require!(
            !sweeps_ours || operation.is_some(),
            "`sweep` needs an operation, such as matmul, or a shader"
        );
        require!(
            like.is_none() || sweeps_ours || !shaders.is_empty(),
            "`like` needs a shader or `sweep`"
        );
        let workloads = workloads(&device, &operations, shapes)?;
        if sweeps_ours {
            custom.add_ours(&device, &workloads[0], like.as_deref())?;
        }
        Ok(Self { device, workloads: workloads.into(), custom })
    }

    /// Sentences that say which shader each of the user's replaces, and what is swept.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.custom.notes.iter().map(String::as_str)
    }

    /// [`next_table_async`](Self::next_table_async), blocking.
    #[cfg(not(target_family = "wasm"))]
    pub fn next_table(&mut self, status: Status) -> Result<Option<RankedTable>> {
        crate::gpu::block_on(self.next_table_async(status))
    }

    /// Times the next operation and shape, or gives `None` after the last. The first call checks the
    /// user's shaders and each combination of a sweep on all of the operation's cases.
    ///
    /// # Errors
    /// [`Error::File`](crate::Error::File) if a user's shader does not compile or is wrong. Its `path`
    /// is the shader's name, and a compile error has the `line` of the user's own text.
    pub async fn next_table_async(&mut self, status: Status<'_>) -> Result<Option<RankedTable>> {
        self.custom.check(&self.device, status).await?;
        let Some(workload) = self.workloads.pop_front() else { return Ok(None) };
        let run = TableRun::new(&self.device, workload, status)?;
        let mut table = run.rank(&self.custom.passed).await?;
        // A combination that failed its cases is reported once, with its operation's first table.
        let failed = &mut self.custom.left_out;
        let failed = failed.extract_if(.., |each| each.operation == workload.operation.name);
        table.left_out.splice(0..0, failed);
        Ok(Some(table))
    }
}

fn workloads(
    device: &Device,
    operations: &[&'static Operation],
    shapes: &[String],
) -> Result<Vec<Workload>> {
    for shape in shapes {
        if operations.iter().all(|operation| operation.shape(shape).is_err()) {
            operations[0].shape(shape)?;
        }
    }
    let mut workloads = Vec::new();
    for &operation in operations {
        let defaults =
            if shapes.is_empty() { Workload::default_shapes(device, operation) } else { &[] };
        let given = shapes.iter().map(String::as_str).filter(|each| operation.shape(each).is_ok());
        for shape in given.chain(defaults.iter().copied()) {
            workloads.push(Workload::new(device, operation, shape)?);
        }
    }
    Ok(workloads)
}
