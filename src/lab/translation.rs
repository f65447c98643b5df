//! Translates one launch's shader for a browser, Vulkan, Metal or DX12.

use std::error::Error;

use naga::Module;
use naga::back::{hlsl, msl, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use super::ShaderFormat;
use crate::gpu::diagnose;
use crate::kernels::{Launch, Need};

pub(super) type Outcome<T> = Result<T, Box<dyn Error>>;

/// Models run their shaders without bounds checks, loop bounds or zeroed shared memory.
const UNCHECKED: BoundsCheckPolicies = BoundsCheckPolicies {
    index: BoundsCheckPolicy::Unchecked,
    buffer: BoundsCheckPolicy::Unchecked,
    image_load: BoundsCheckPolicy::Unchecked,
    binding_array: BoundsCheckPolicy::Unchecked,
};

/// A parsed shader, validated with only the features that its launch declares.
pub(super) struct ParsedShader {
    wgsl: String,
    capabilities: Capabilities,
    pub module: Module,
    pub info: ModuleInfo,
}

pub(super) struct Translation {
    /// The file extension. It includes the oldest API version that supports the shader.
    pub extension: &'static str,
    pub code: Vec<u8>,
}

impl ParsedShader {
    pub fn of(launch: &Launch) -> Outcome<Self> {
        let wgsl = launch.shader.render(&launch.constants)?;
        let module =
            naga::front::wgsl::parse_str(&wgsl).map_err(|error| error.emit_to_string(&wgsl))?;
        let capabilities = capabilities(&launch.needs());
        let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
        let info = info.map_err(|error| format!("{error:?}: {:?}", diagnose(&wgsl)))?;
        Ok(Self { wgsl, capabilities, module, info })
    }

    /// Gives `None` for cooperative matrices in a format that has none.
    pub fn translate(&self, format: ShaderFormat) -> Outcome<Option<Translation>> {
        use hlsl::ShaderModel::{V5_1, V6_2};
        let Self { module, info, .. } = self;
        let has_matrices = self.capabilities.contains(Capabilities::COOPERATIVE_MATRIX);
        let (extension, code) = match format {
            ShaderFormat::Wgsl | ShaderFormat::Hlsl if has_matrices => return Ok(None),
            ShaderFormat::Wgsl => ("wgsl", self.for_browser().into()),
            ShaderFormat::Hlsl if self.needs_dxc() => ("6_2.hlsl", to_hlsl(module, info, V6_2)?),
            ShaderFormat::Hlsl => ("5_1.hlsl", to_hlsl(module, info, V5_1)?),
            ShaderFormat::Msl => ("metal", to_msl(module, info)?),
            ShaderFormat::Spirv if has_matrices => {
                ("vulkan1.3.spv", to_spirv(module, info, (1, 6))?)
            }
            ShaderFormat::Spirv => ("vulkan1.1.spv", to_spirv(module, info, (1, 3))?),
        };
        Ok(Some(Translation { extension, code }))
    }

    pub fn needs_dxc(&self) -> bool {
        self.capabilities.intersects(Capabilities::SHADER_FLOAT16 | Capabilities::SUBGROUP)
    }

    /// A browser wants subgroups enabled by a line that naga does not take. Not every shader of a
    /// variant that needs subgroups uses them.
    fn for_browser(&self) -> String {
        let without = self.capabilities - Capabilities::SUBGROUP;
        let uses_subgroups =
            Validator::new(ValidationFlags::all(), without).validate(&self.module).is_err();
        format!("{}{}", if uses_subgroups { "enable subgroups;\n" } else { "" }, self.wgsl)
    }
}

/// WebGPU's guaranteed capabilities, and those that the variant needs.
fn capabilities(needs: &[Need]) -> Capabilities {
    let asked = needs.iter().map(|need| match need {
        Need::F16 => Capabilities::SHADER_FLOAT16,
        Need::Subgroups => Capabilities::SUBGROUP,
        Need::CooperativeMatrix { .. } => Capabilities::COOPERATIVE_MATRIX,
        Need::MoreSharedMemory => Capabilities::empty(),
    });
    asked.chain([Capabilities::default()]).collect()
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
        // This version of MSL came with macOS 11, the first on Apple silicon.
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
    Ok(text.into())
}
