//! Files to start a shader from. Each is one of our shaders with its shared files inlined, under a
//! header that is derived from how the test cases launch it.

mod glossary;
mod grid;
mod header;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::Serialize;

use super::custom::Place;
use super::template_text::{inlined, mentions};
use crate::error::Result;
use crate::gpu::Adapter;
use crate::kernels::{Case, Constant, Device, Launch, Need, Operation, Step, Variant};

/// The variant of an operation's first starter is the first of these that it has. They are the
/// simplest that suit a GPU.
const FIRST_VARIANTS: [&str; 3] = ["workgroup", "fused", "naive"];

/// A self-contained shader that a [`Ranking`](super::Ranking) takes as it is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Starter {
    /// A name for its file, such as `softmax=workgroup-forward.wgsl`.
    pub name: String,
    /// The operation.
    pub operation: &'static str,
    /// The variant whose launch it inherits.
    pub variant: &'static str,
    /// The shader that it stands for, under `shaders/`.
    pub shader: &'static str,
    /// What it needs beyond WebGPU's defaults.
    pub needs: Vec<String>,
    /// The WGSL, with template lines.
    pub text: String,
}

/// A starter for each shader of each variant of an operation, the best to begin with first. It needs
/// no adapter.
pub fn starters(operation: &str) -> Result<Vec<Starter>> {
    let mut places: Vec<_> = Place::all(Operation::named(operation)?).collect();
    places.sort_by_key(|place| {
        FIRST_VARIANTS.iter().position(|&name| name == place.variant.name).unwrap_or(usize::MAX)
    });
    let cases = cases_of(places[0]);
    let contracts = places.into_iter().filter_map(|place| Contract::new(place, &cases));
    Ok(contracts.map(|contract| Starter::new(&contract)).collect())
}

/// The cases that a user's shader must pass in this place.
fn cases_of(place: Place) -> Vec<Case> {
    let mut cases = (place.operation.cases)();
    if place.ranked_as.name != place.operation.name {
        cases.extend((place.ranked_as.cases)());
    }
    cases.retain(|case| case.is_for_user_shaders);
    cases
}

/// One launch of a shader in a test case.
struct Example {
    shape: String,
    step: Step,
    launch: Launch,
}

/// What the host gives a shader, as its test cases show it.
struct Contract {
    place: Place,
    /// The shader's template, with its shared files inlined.
    code: String,
    /// There is at least one.
    examples: Vec<Example>,
    /// The formula for the number of workgroups.
    grid: Option<&'static str>,
    /// The sizes that the launch follows if the file declares them.
    sizes: Vec<&'static str>,
}

impl Contract {
    /// Gives `None` if the variant lists the shader and never launches it.
    fn new(place: Place, cases: &[Case]) -> Option<Self> {
        let code = inlined(place.file());
        let examples = examples(place, place.variant, cases);
        if examples.is_empty() {
            return None;
        }
        let grid = grid::formula(place.file().path, &examples);
        let mut sizes = place.sizes();
        sizes.retain(|name| {
            (mentions(&code, name) || mentions(grid.unwrap_or_default(), name))
                && follows(place, cases, name)
        });
        Some(Self { place, code, examples, grid, sizes })
    }
}

fn examples(place: Place, variant: &'static Variant, cases: &[Case]) -> Vec<Example> {
    let device = Device::described(Adapter::with_every_feature());
    let mut examples = Vec::new();
    for case in cases {
        let launches = case.record(&device, place.operation, variant).map(|each| each.launches);
        let launches = launches.into_iter().flatten();
        let own = launches.filter(|launch| launch.shader.path == place.file().path);
        examples.extend(own.map(|launch| Example {
            shape: case.shape.clone(),
            step: case.step,
            launch,
        }));
    }
    examples
}

/// Whether every launch takes this size from the variant. Some compute it from the shape instead.
fn follows(place: Place, cases: &[Case], name: &'static str) -> bool {
    let doubled = 2 * place.inherited(name).unwrap_or(1);
    let constants = [place.variant.constants, &[(name, doubled)]].concat().leak();
    let changed = Box::leak(Box::new(Variant { constants, ..*place.variant }));
    let has = |variant, value: usize| {
        let value = Constant::Number(value as u32);
        examples(place, variant, cases)
            .iter()
            .all(|each| each.launch.constants.get(name) == Some(&value))
    };
    has(changed, doubled) && place.inherited(name).is_none_or(|value| has(place.variant, value))
}

impl Starter {
    fn new(contract: &Contract) -> Self {
        let Place { variant, ranked_as, .. } = contract.place;
        let shader = contract.place.file().path;
        let stem = Path::new(shader).file_stem().unwrap_or_default().display();
        Self {
            name: format!("{}={}-{stem}.wgsl", ranked_as.name, variant.name),
            operation: ranked_as.name,
            variant: variant.name,
            shader,
            needs: variant.needs.iter().map(Need::to_string).collect(),
            text: header::header(contract) + &body(contract),
        }
    }
}

/// The code, with the variant's sizes declared at the start of the shader's own part. They cannot
/// come first, because a shared file may have an `enable` line.
fn body(contract: &Contract) -> String {
    let Contract { place, code, sizes, .. } = contract;
    let mut declarations = String::new();
    for name in sizes {
        declarations
            .extend(place.inherited(name).map(|value| format!("const {name} = {value}u;\n")));
    }
    if !declarations.is_empty() {
        declarations = format!("// These sizes are yours to change.\n{declarations}\n");
    }
    // The comment at the top of the shader is in the header already.
    let title = format!("\n// ===== {} =====\n", place.file().path);
    let comment: String =
        header::leading_comment(place.file()).flat_map(|line| [line, "\n"]).collect();
    let code = code.strip_prefix(&format!("{title}{comment}")).unwrap_or(code);
    match code.rsplit_once(&title) {
        Some((shared, own)) => format!("{shared}{title}{declarations}{own}"),
        None => format!("{code}\n{declarations}"),
    }
}
