//! Every shader that a variant launches, whether or not this adapter runs it: that it needs no more
//! than the variant declares, and that naga translates it for Vulkan, Metal and DX12.

use std::collections::HashSet;

use naga::valid::ModuleInfo;
use naga::{AddressSpace, Expression, Module, Statement, TypeInner};

use super::ShaderFormat;
use super::translation::{Outcome, ParsedShader, Translation};
use crate::kernels::{Launch, Need, OPERATIONS, distinct_launches};

#[test]
fn every_variant_keeps_to_its_needs_and_translates_for_each_back_end() {
    let mut failures = Vec::new();
    for launch in distinct_launches(OPERATIONS) {
        if let Err(error) = translate(&launch) {
            let Launch { choice, shader, constants, .. } = launch;
            let name = choice.name();
            failures.push(format!("{name}, {} with {constants:?}: {error}", shader.path));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn translate(launch: &Launch) -> Outcome<Vec<Translation>> {
    let shader = ParsedShader::of(launch)?;
    check_limits(&shader.module, launch)?;
    if !shader.needs_dxc() {
        check_for_fxc(&shader.module, &shader.info)?;
    }
    let hlsl = shader.translate(ShaderFormat::Hlsl)?;
    if let Some(hlsl) = &hlsl {
        check_definitions(str::from_utf8(&hlsl.code)?)?;
    }
    let others = [shader.translate(ShaderFormat::Spirv)?, shader.translate(ShaderFormat::Msl)?];
    Ok(others.into_iter().flatten().chain(hlsl).collect())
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

/// naga writes a helper for each type, and takes an alias for another type of the same name.
fn check_definitions(hlsl: &str) -> Outcome<()> {
    let mut seen = HashSet::new();
    let mut definitions =
        hlsl.lines().filter(|line| line.starts_with(char::is_alphabetic) && line.contains('('));
    if let Some(line) = definitions.find(|&line| !seen.insert(line)) {
        return Err(format!("the HLSL has this twice: {line}").into());
    }
    Ok(())
}
