//! Every starter is the shader that it stands for, and its header is complete and true.

use std::collections::HashSet;

use super::*;
use crate::gpu::block_on;
use crate::kernels::{OPERATIONS, ShaderFile};
use crate::lab::custom::CustomVariants;
use crate::lab::{Ranking, RankingOptions, ShaderSource};

fn contracts() -> impl Iterator<Item = Contract> {
    OPERATIONS.iter().flat_map(|&operation| {
        let cases = cases_of(Place::all(operation).next().unwrap());
        Place::all(operation).filter_map(move |place| Contract::new(place, &cases))
    })
}

/// The lines of WGSL without comments. They are sorted, since constants may be declared anywhere.
fn code(wgsl: &str) -> Vec<&str> {
    let lines = wgsl.lines().flat_map(|line| line.split("//").next()).map(str::trim);
    let mut lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn every_starter_renders_to_its_shader_and_explains_its_whole_launch() {
    let mut problems = Vec::new();
    for contract in contracts() {
        let Starter { name, text, shader, .. } = Starter::new(&contract);
        assert!(!text.contains("\n#include") && !text.contains("\n#from"), "{name}");
        let text: &str = text.leak();
        let launches = contract.examples.iter().map(|each| &each.launch);
        for constants in HashSet::<_>::from_iter(launches.map(|launch| &launch.constants)) {
            let own = ShaderFile { path: "my.wgsl", text }.render(constants).unwrap();
            let ours = contract.place.file().render(constants).unwrap();
            assert_eq!(code(&own), code(&ours), "{name}");
        }
        let launch = &contract.examples[0].launch;
        let own = ShaderFile { path: "my.wgsl", text }.render(&launch.constants).unwrap();
        naga::front::wgsl::parse_str(&own).unwrap_or_else(|error| panic!("{name}: {error}"));

        if contract.grid.is_none() {
            problems.push(format!("{name}: no formula gives its grid"));
        }
        let constants = launch.constants.keys().filter(|name| mentions(&contract.code, name));
        let scalars = launch.members.iter().filter(|member| member.binding.is_none());
        for word in constants.copied().chain(scalars.map(|member| member.name)) {
            if glossary::meaning(shader, word).is_none() {
                problems.push(format!("{name}: the glossary lacks {word}"));
            }
        }
        if let Err(problem) = check_declarations(&contract, text) {
            problems.push(format!("{name}: {problem}"));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

/// The header's bindings and uniform must be valid WGSL by themselves, with the launch's offsets.
fn check_declarations(contract: &Contract, text: &str) -> std::result::Result<(), String> {
    let launch = &contract.examples[0].launch;
    let quoted = text.lines().skip_while(|line| *line != "// BINDINGS");
    let quoted = quoted.take_while(|line| *line != "// CONSTANTS");
    let mut wgsl =
        Vec::from_iter(quoted.filter_map(|line| line.strip_prefix("//     "))).join("\n");
    wgsl.extend(launch.constants.iter().map(|(name, value)| format!("\nconst {name} = {value};")));
    let module =
        naga::front::wgsl::parse_str(&wgsl).map_err(|error| error.emit_to_string(&wgsl))?;
    let (_, uniform) = module.global_variables.iter().next().ok_or("no uniform")?;
    let naga::TypeInner::Struct { members, .. } = &module.types[uniform.ty].inner else {
        return Err("the uniform is no struct".into());
    };
    if !members
        .iter()
        .map(|each| each.offset as usize)
        .eq(launch.members.iter().map(|each| 4 * each.offset))
    {
        return Err("the uniform's offsets differ".into());
    }
    Ok(())
}

/// The first starter of an operation, taken as a user's file with no operation named.
fn accepted(device: &Device, operation: &Operation) -> CustomVariants {
    let starter = starters(operation.name).unwrap().remove(0);
    assert_eq!(starter.needs, Vec::<String>::new());
    let source = ShaderSource { name: "my.wgsl".into(), text: starter.text };
    let mut custom = CustomVariants::new(&[]).unwrap();
    custom.add_shader(device, &source, OPERATIONS, None).unwrap();
    assert!(custom.serves(operation) && !custom.notes[0].contains("guess"), "{}", operation.name);
    custom
}

/// In the other cases it has the code of our shader, which other tests run on them.
#[test]
fn the_first_starter_of_every_operation_is_accepted_and_passes_its_timed_case() {
    let device = Device::for_tests();
    for operation in OPERATIONS {
        let case = (operation.benchmark.case)(&operation.shape("8").unwrap());
        block_on(accepted(&device, operation).unchecked[0][0].verify(&device, &case)).unwrap();
    }
}

#[test]
#[ignore = "it compiles every case again, which takes minutes on a software adapter"]
fn the_first_starter_of_every_operation_passes_all_its_cases() {
    let device = Device::for_tests();
    for operation in OPERATIONS {
        let mut custom = accepted(&device, operation);
        block_on(custom.check(&device, &|_| {})).unwrap();
        assert_eq!(custom.passed.len(), 1);
    }
}

#[test]
fn a_compile_error_has_the_users_own_line() {
    let right = starters("softmax").unwrap().remove(0).text;
    // In an inlined shared file, in the shader's own part, and in a template line.
    for (old, new, words) in [
        ("return (columns + 3u) / 4u;", "return (colums + 3u) / 4u;", "colums"),
        (
            "let visible = visible_columns(row);",
            "let visible = visible_columns(1.5f);",
            "visible_columns",
        ),
        ("#if LANES == 1", "#if LANE == 1", "undefined"),
    ] {
        let text = right.replace(old, new);
        let expected = text.lines().position(|line| line.contains(new)).unwrap() + 1;
        let shaders = vec![ShaderSource { name: "edited".into(), text }];
        let options = RankingOptions { shaders, ..Default::default() };
        let error = Ranking::new(&Device::for_tests(), &options).unwrap().next_table(&|_| {});
        let Err(crate::Error::File { path, line, problem, .. }) = error else {
            panic!("{error:?}")
        };
        assert_eq!((path.to_str(), line), (Some("edited"), Some(expected)), "{problem}");
        assert!(problem.contains(words), "{problem}");
    }
}
