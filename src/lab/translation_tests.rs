//! Every shader that a variant launches, whether or not this adapter runs it: that it needs no more
//! than the variant declares, that the launch agrees with its uniform and its bindings, and that naga
//! translates it for Vulkan, Metal and DX12.

use std::collections::HashSet;

use naga::valid::ModuleInfo;
use naga::{AddressSpace, Expression, Module, ScalarKind, Statement, StorageAccess, TypeInner};

use super::ShaderFormat;
use super::translation::{Outcome, ParsedShader, Translation};
use crate::gpu::Access;
use crate::kernels::{Launch, Need, OPERATIONS, Word, blend, distinct_launches};

#[test]
fn every_variant_uses_only_its_declared_features_and_translates_for_each_back_end() {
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
    check_parameters(&shader.module, launch)?;
    check_bindings(&shader.module, launch)?;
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

/// The launch must set each member of `Parameters`, by its name, at its offset and with its type.
fn check_parameters(module: &Module, launch: &Launch) -> Outcome<()> {
    let mut variables = module.global_variables.iter().map(|(_, variable)| variable);
    let uniform = variables.find(|each| each.space == AddressSpace::Uniform).ok_or("no uniform")?;
    let TypeInner::Struct { members, .. } = &module.types[uniform.ty].inner else {
        return Err("the uniform is no struct".into());
    };
    let declared = members.iter().map(|member| {
        let is_float = module.types[member.ty].inner.scalar_kind() == Some(ScalarKind::Float);
        (member.name.as_deref().unwrap_or_default(), member.offset as usize / 4, is_float)
    });
    let set = launch.members.iter().map(|member| {
        let is_float =
            matches!(member.words[0], Word::Float(_) | Word::TokenWeight | Word::LearningRate);
        (member.name, member.offset, is_float)
    });
    let declared: Vec<_> = declared.collect();
    let set: Vec<_> = set.collect();
    if declared != set {
        return Err(
            format!("as (name, word, is f32), it declares {declared:?} and gets {set:?}").into()
        );
    }
    Ok(())
}

/// The launch must bind each storage buffer, writable only if the shader declares it so.
fn check_bindings(module: &Module, launch: &Launch) -> Outcome<()> {
    for (_, variable) in module.global_variables.iter() {
        let AddressSpace::Storage { access } = variable.space else { continue };
        let number = variable.binding.as_ref().ok_or("a buffer has no binding")?.binding;
        let is_written = access.contains(StorageAccess::STORE);
        let wanted = if is_written { Access::ReadWrite } else { Access::Read };
        if !launch.bindings.iter().any(|each| each.number == number && each.access == wanted) {
            return Err(format!("binding {number} is not bound for {wanted:?}").into());
        }
    }
    Ok(())
}

#[test]
fn a_launch_that_disagrees_with_its_shader_is_caught() {
    let launch = distinct_launches(&[&blend::OPERATION]).remove(0);
    let verdict = |change: fn(&mut Launch)| {
        let mut launch = launch.clone();
        change(&mut launch);
        translate(&launch).is_ok()
    };
    assert!(verdict(|_| {}));
    assert!(!verdict(|launch| launch.members[0].name = "total"));
    assert!(!verdict(|launch| launch.members[2].words[0] = Word::Float(1.0)));
    assert!(!verdict(|launch| drop(launch.members.pop())));
    assert!(!verdict(|launch| launch.bindings[0].access = Access::ReadWrite));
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
