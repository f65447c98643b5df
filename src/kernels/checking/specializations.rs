//! Lists every shader with every set of constants that the test cases use. It needs no GPU.

use std::collections::HashSet;

use crate::gpu::Adapter;
use crate::kernels::{Device, Launch, Operation, Recorder};

/// The launches of these operations' test cases, for each variant, on a mock GPU with every feature.
/// An operation that builds on others has their launches too.
pub(crate) fn distinct_launches(operations: &[&Operation]) -> Vec<Launch> {
    let device = Device::described(Adapter::with_every_feature());
    let mut seen = HashSet::new();
    let mut launches = Vec::new();
    for operation in operations {
        let cases = (operation.cases)();
        for variant in operation.variants {
            let mut recorder = Recorder::new(&device.with_variant(operation, variant));
            cases.iter().for_each(|case| (case.program)(&mut recorder));
            let name = format!("{}={}", operation.name, variant.name);
            assert!(recorder.choices.iter().any(|each| each.name() == name), "no case for {name}");
            let is_new = |each: &Launch| {
                seen.insert((each.shader.path, each.constants.clone(), each.choice.name()))
            };
            launches.extend(recorder.launches.into_iter().filter(is_new));
        }
    }
    launches
}
