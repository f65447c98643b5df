//! Every shader that a variant launches, whether or not this adapter runs it: that it needs no more
//! than the variant declares, and that naga translates it for Vulkan, Metal and DX12.
//!
//! The translations are kept in the folder that `TRANSLATIONS` names, for `scripts/portability`.

use std::collections::HashSet;
use std::error::Error;
use std::path::Path;

use naga::back::{hlsl, msl, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Expression, Module, Statement, TypeInner};

use super::{Device, Launch, Need, OPERATIONS, Recorder};
use crate::gpu::diagnose;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Models run their shaders without bounds checks, loop bounds or zeroed shared memory.
const UNCHECKED: BoundsCheckPolicies = BoundsCheckPolicies {
    index: BoundsCheckPolicy::Unchecked,
    buffer: BoundsCheckPolicy::Unchecked,
    image_load: BoundsCheckPolicy::Unchecked,
    binding_array: BoundsCheckPolicy::Unchecked,
};

#[test]
fn every_variant_keeps_to_its_needs_and_translates_for_each_back_end() {
    let folder = std::env::var_os("TRANSLATIONS");
    let mut failures = Vec::new();
    for (number, launch) in distinct_launches().iter().enumerate() {
        let Launch { choice, shader, constants, .. } = launch;
        let files = translate(launch).unwrap_or_else(|error| {
            failures.push(format!(
                "{}, {} with {constants:?}: {error}",
                choice.name(),
                shader.path
            ));
            Vec::new()
        });
        let Some(folder) = &folder else { continue };
        for (suffix, bytes) in files {
            let name = format!("{}-{number}.{suffix}", choice.name());
            std::fs::write(Path::new(folder).join(name), bytes).unwrap();
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// What the cases record with each variant, on a GPU that has everything.
fn distinct_launches() -> Vec<Launch> {
    let device = Device::pretending(|gpu| {
        let adapter = &mut gpu.adapter;
        adapter.features = ["f16", "subgroups", "cooperative-matrix"].map(String::from).into();
        adapter.cooperative_matrix_sides = vec![8, 16];
        (adapter.name, adapter.subgroup_sizes) = ("a GPU".into(), [32, 64]);
        (adapter.max_shared_bytes, adapter.max_workgroup_threads) = (32 << 10, 1024);
    });
    let (mut seen, mut launches) = (HashSet::new(), Vec::new());
    for operation in OPERATIONS {
        let cases = (operation.cases)();
        for variant in operation.variants {
            let mut recorder =
                Recorder::new(&device.as_hardware().with_variant(operation, variant));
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

/// Each translation, with the end of its file's name.
fn translate(launch: &Launch) -> Outcome<Vec<(&'static str, Vec<u8>)>> {
    let (wgsl, needs) = (launch.shader.render(&launch.constants)?, launch.needs());
    let module =
        naga::front::wgsl::parse_str(&wgsl).map_err(|error| error.emit_to_string(&wgsl))?;
    let capabilities = capabilities(&needs);
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.map_err(|error| format!("{error:?}: {:?}", diagnose(&wgsl)))?;
    check_limits(&module, launch)?;

    // Each for the oldest version that has what the shader needs.
    let has_matrices = capabilities.contains(Capabilities::COOPERATIVE_MATRIX);
    let (vulkan, version) =
        if has_matrices { ("vulkan1.3.spv", (1, 6)) } else { ("vulkan1.1.spv", (1, 3)) };
    let mut files =
        vec![(vulkan, to_spirv(&module, &info, version)?), ("metal", to_msl(&module, &info)?)];
    if !capabilities.intersects(Capabilities::SHADER_FLOAT16 | Capabilities::SUBGROUP) {
        check_for_fxc(&module, &info)?;
        files.push(("5_1.hlsl", to_hlsl(&module, &info, hlsl::ShaderModel::V5_1)?));
    } else if !has_matrices {
        files.push(("6_2.hlsl", to_hlsl(&module, &info, hlsl::ShaderModel::V6_2)?));
    }
    Ok(files)
}

/// What WebGPU promises, and what the variant asks for.
fn capabilities(needs: &[Need]) -> Capabilities {
    let asked = needs.iter().map(|need| match need {
        Need::F16 => Capabilities::SHADER_FLOAT16,
        Need::Subgroups => Capabilities::SUBGROUP,
        Need::CooperativeMatrix { .. } => Capabilities::COOPERATIVE_MATRIX,
        Need::MoreSharedMemory => Capabilities::empty(),
    });
    asked.chain([Capabilities::default()]).collect()
}

fn check_limits(module: &Module, launch: &Launch) -> Outcome<()> {
    let shared = module.global_variables.iter().map(|(_, variable)| variable);
    let shared = shared.filter(|variable| variable.space == AddressSpace::WorkGroup);
    let shared =
        shared.map(|each| module.types[each.ty].inner.size(module.to_ctx()).next_multiple_of(16));
    let kibibytes =
        if launch.choice.variant.needs.contains(&Need::MoreSharedMemory) { 32 } else { 16 };
    for (what, used, limit) in [
        ("bytes of shared memory", shared.sum(), kibibytes << 10),
        ("threads", module.entry_points[0].workgroup_size.iter().product(), 256),
        ("storage buffers", launch.bindings.len() as u32, 8),
    ] {
        if used > limit {
            return Err(format!("{used} {what} are over the limit of {limit}").into());
        }
    }
    Ok(())
}

/// FXC, the only compiler that comes with Windows, cannot store to a vector by a run-time index.
fn check_for_fxc(module: &Module, info: &ModuleInfo) -> Outcome<()> {
    let helpers = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let main = (&module.entry_points[0].function, info.get_entry_point(0));
    for (function, info) in helpers.chain([main]) {
        let mut blocks = vec![&function.body];
        while let Some(block) = blocks.pop() {
            for statement in block.iter() {
                match statement {
                    Statement::Block(inner) => blocks.push(inner),
                    Statement::If { accept, reject, .. } => blocks.extend([accept, reject]),
                    Statement::Loop { body, continuing, .. } => blocks.extend([body, continuing]),
                    Statement::Switch { cases, .. } => blocks.extend(cases.iter().map(|c| &c.body)),
                    Statement::Store { pointer, .. } => {
                        let Expression::Access { base, .. } = function.expressions[*pointer] else {
                            continue;
                        };
                        let target = info[base].ty.inner_with(&module.types).pointer_base_type();
                        let target = target.as_ref().map(|each| each.inner_with(&module.types));
                        if let Some(TypeInner::Vector { .. }) = target {
                            let name = function.name.as_deref().unwrap_or_default();
                            return Err(format!("`{name}` stores by a run-time index").into());
                        }
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(())
}

fn to_spirv(module: &Module, info: &ModuleInfo, lang_version: (u8, u8)) -> Outcome<Vec<u8>> {
    use spv::Capability::*;
    // Those that wgpu allows a compute shader for our optional features. naga declares what is used.
    let allowed = [
        Shader,
        Float16,
        GroupNonUniform,
        GroupNonUniformVote,
        GroupNonUniformArithmetic,
        GroupNonUniformBallot,
        GroupNonUniformShuffle,
        GroupNonUniformShuffleRelative,
        GroupNonUniformQuad,
        CooperativeMatrixKHR,
        VulkanMemoryModel,
    ];
    let options = spv::Options {
        lang_version,
        capabilities: Some(allowed.into_iter().collect()),
        bounds_check_policies: UNCHECKED,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        use_storage_input_output_16: false,
        ..Default::default()
    };
    Ok(bytemuck::cast_slice(&spv::write_vec(module, info, &options, None)?).into())
}

fn to_msl(module: &Module, info: &ModuleInfo) -> Outcome<Vec<u8>> {
    let options = msl::Options {
        // That of macOS 11, the first on Apple silicon.
        lang_version: (2, 3),
        fake_missing_bindings: true,
        bounds_check_policies: UNCHECKED,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let (text, written) = msl::write_string(module, info, &options, &Default::default())?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text.into())
}

fn to_hlsl(module: &Module, info: &ModuleInfo, model: hlsl::ShaderModel) -> Outcome<Vec<u8>> {
    let options = hlsl::Options {
        shader_model: model,
        fake_missing_bindings: true,
        restrict_indexing: false,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let (mut text, pipeline) = (String::new(), hlsl::PipelineOptions::default());
    let written = hlsl::Writer::new(&mut text, &options, &pipeline).write(module, info, None)?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    // naga writes a helper for each type, and takes an alias for another type of the same name.
    let mut seen = HashSet::new();
    let mut definitions =
        text.lines().filter(|line| line.starts_with(char::is_alphabetic) && line.contains('('));
    if let Some(line) = definitions.find(|&line| !seen.insert(line)) {
        return Err(format!("the HLSL has this twice: {line}").into());
    }
    Ok(text.into())
}
