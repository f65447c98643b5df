//! One variant that is made at run time, and its checks.

use std::collections::HashSet;
use std::path::Path;

use super::Place;
use super::source::enables_f16;
use super::sweep::Combination;
use crate::error::{Error, Result};
use crate::kernels::{
    Case, CaseRun, Constant, Device, Launch, Need, Operation, ShaderFault, ShaderFile, Trial,
    Variant,
};

/// WebGPU's limit for each dimension of a dispatch. Passing it would end the device's use.
const MAX_WORKGROUPS: u32 = 65_535;

/// One of our variants with a user's file in place of one of its shaders, or with other constants,
/// or both.
pub(in crate::lab) struct CustomVariant {
    pub(super) place: Place,
    pub(super) file: Option<ShaderFile>,
    variant: &'static Variant,
    /// The row of the table. It is `variant`, unless that is ranked as part of another operation.
    row: &'static Variant,
    /// Empty outside a sweep.
    pub swept: Combination,
}

impl CustomVariant {
    /// `sizes` replace those of the place's variant.
    pub(super) fn new(
        name: String,
        place: Place,
        file: Option<ShaderFile>,
        sizes: &[(&'static str, usize)],
        swept: Combination,
    ) -> Self {
        let original = place.variant;
        let mut shaders = original.shaders.to_vec();
        let mut needs = original.needs.to_vec();
        if let Some(file) = file {
            shaders[place.shader] = file;
            needs.extend(enables_f16(file).then_some(Need::F16));
        }
        let variant: &Variant = Box::leak(Box::new(Variant {
            name: name.leak(),
            shaders: shaders.leak(),
            constants: [original.constants, sizes].concat().leak(),
            needs: needs.leak(),
            ..*original
        }));
        let row = match place.ranked_as.variants.last() {
            Some(fused) if place.ranked_as.name != place.operation.name => {
                Box::leak(Box::new(Variant { name: variant.name, ..*fused }))
            }
            _ => variant,
        };
        Self { place, file, variant, row, swept }
    }

    pub fn name(&self) -> &'static str {
        self.variant.name
    }

    pub fn is_ranked_as(&self, operation: &Operation) -> bool {
        self.place.ranked_as.name == operation.name
    }

    /// Why it cannot run here, as far as that shows without compiling it.
    pub(super) fn obstacle(&self, device: &Device) -> Option<String> {
        if let Some(need) = self.variant.unmet_need(device.adapter()) {
            return Some(format!("it needs {need}, which this adapter lacks"));
        }
        let value = |name| self.variant.constant(name).or(self.place.inherited(name));
        let (threads, lanes) = value("THREADS").zip(value("LANES"))?;
        (!threads.is_multiple_of(lanes)).then(|| {
            format!("THREADS is {threads}, but must be a multiple of LANES, which is {lanes}")
        })
    }

    /// Runs its operation's cases, with bounds checks on. Gives the first failure.
    pub(super) async fn check(
        &self,
        device: &Device,
        cases: &[Case],
    ) -> Result<Option<ShaderFault>> {
        if let Some(message) = self.obstacle(device) {
            return Ok(Some(ShaderFault { line: None, message }));
        }
        let operation = self.place.operation;
        let mut device = with_bounds_checks(device);
        // No crash mark is written for a variant that only its author runs.
        device.cache = Default::default();
        for case in cases.iter().filter(|case| case.is_for_user_shaders) {
            let trial = device.run_trial(case, operation, self.variant, self.name()).await?;
            if let Trial::WrongResult(problem) | Trial::Refused(problem) = trial {
                let recorder = case.record(&device, operation, self.variant);
                let launches = recorder.map_or(Vec::new(), |recorder| recorder.launches);
                return Ok(Some(self.explain(&device, &launches, problem).await));
            }
        }
        Ok(None)
    }

    /// Builds it to be timed as our variants are: without bounds checks, once it has passed with them.
    ///
    /// # Errors
    /// [`Error::Device`] for a reason to leave it out of the table, and [`Error::File`] if a user's
    /// shader is at fault outside a sweep.
    pub async fn verify(&self, device: &Device, case: &Case) -> Result<CaseRun> {
        let device = device.with_variant(self.place.operation, self.variant);
        let operation = self.place.ranked_as;
        let skipped = |reason: &str| Error::Device(format!("at {}, {reason}", case.shape));
        let not_taken =
            || skipped("the variant that it is like is never used; choose another shape");
        let launches = case.record(&device, operation, self.row).ok_or_else(not_taken)?.launches;
        if self.file.is_some() && !launches.iter().any(|launch| self.is_users(launch)) {
            return Err(skipped("the timed work does not launch the shader that it replaces"));
        }
        let mut grids = launches.iter().flat_map(|launch| launch.arguments(&case.step).workgroups);
        if grids.any(|count| count > MAX_WORKGROUPS) {
            return Err(skipped(&format!("its grid is over {MAX_WORKGROUPS} workgroups wide")));
        }
        let verify = async |device: &Device| match case.verify(device, operation, self.row).await {
            Err(Error::Device(problem)) if self.swept.is_empty() => {
                Err(self.as_error(self.explain(device, &launches, problem).await))
            }
            other => other?.ok_or_else(not_taken),
        };
        verify(&with_bounds_checks(&device)).await?;
        verify(&device).await
    }

    fn is_users(&self, launch: &Launch) -> bool {
        launch.choice.variant.name == self.name() && launch.shader_index == self.place.shader
    }

    /// Traces a failure of these launches to a line of the user's file, where it can.
    async fn explain(&self, device: &Device, launches: &[Launch], problem: String) -> ShaderFault {
        let mut fault = ShaderFault { line: None, message: without_preamble(problem) };
        let Some(file) = self.file else { return fault };
        let mut seen = HashSet::new();
        let own = || launches.iter().filter(|launch| self.is_users(launch));
        for launch in own().filter(|launch| seen.insert(&launch.constants)) {
            if let Some(fault) = file.diagnose(device.gpu(), &launch.constants).await {
                return fault;
            }
        }
        if let Some(hint) = own().find_map(|launch| contradicted_constant(file, launch)) {
            fault.message += &hint;
        }
        fault
    }

    /// Reports a fault as an error in the user's file, and not as a failure of the device.
    pub(super) fn as_error(&self, ShaderFault { line, message }: ShaderFault) -> Error {
        let path = Path::new(self.file.map_or(self.name(), |file| file.path));
        match line {
            Some(line) => Error::at_line(path, line, message),
            None => Error::in_file(path, message),
        }
    }
}

/// The causes in one of wgpu's validation errors, without the lines that only name wgpu's calls.
fn without_preamble(problem: String) -> String {
    let Some((_, causes)) = problem.split_once("Caused by:") else { return problem };
    let is_cause = |line: &&str| {
        !line.is_empty() && !["In Device::", "Error matching"].iter().any(|it| line.starts_with(it))
    };
    Vec::from_iter(causes.lines().map(str::trim).filter(is_cause)).join(": ")
}

/// A hint, if the file fixes a constant to which the launch gives another value. An expanded shader
/// does that for all of them.
fn contradicted_constant(file: ShaderFile, launch: &Launch) -> Option<String> {
    file.text.lines().find_map(|line| {
        let (name, number) = ShaderFile::declaration(line)?;
        let launched = *launch.constants.get(name)?;
        let agrees = match launched {
            Constant::Number(value) => number.is_none_or(|number| number == value as usize),
            Constant::Switch(on) => line.contains(&on.to_string()),
        };
        (!agrees).then(|| format!("; {name} is {launched} in this case, so do not declare it"))
    })
}

fn with_bounds_checks(device: &Device) -> Device {
    let mut device = device.clone();
    device.bounds_checks = true;
    device
}
