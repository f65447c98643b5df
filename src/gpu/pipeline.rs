//! Compiles WGSL into pipelines, once for each distinct source.

use std::sync::atomic::Ordering::Relaxed;

use super::Gpu;
use super::context::lock;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    ReadWrite,
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub(super) raw: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
}

impl Gpu {
    /// Binding 0 is the shader's uniform parameters. `storage` lists its other bindings.
    /// `bounds_checks` keeps wgpu's bounds checks and loop bounds, at some cost in speed.
    pub fn pipeline(
        &self,
        label: &str,
        wgsl: &str,
        storage: &[(u32, Access)],
        bounds_checks: bool,
    ) -> Result<Pipeline> {
        let mut known = lock(&self.pipelines);
        let key = format!("{bounds_checks}{storage:?}{wgsl}");
        if let Some(pipeline) = known.get(&key) {
            return Ok(pipeline.clone());
        }
        log::debug!("compiling {label}");
        let pipeline = self.catch_errors(|| self.compile(label, wgsl, storage, bounds_checks))?;
        self.counters.pipelines.fetch_add(1, Relaxed);
        known.insert(key, pipeline.clone());
        Ok(pipeline)
    }

    /// A browser wants subgroups enabled by a directive that naga does not take. It shares the
    /// first line, so that an error keeps its line number.
    fn shader_source<'a>(&self, wgsl: &'a str) -> wgpu::ShaderSource<'a> {
        let needs_directive = cfg!(target_family = "wasm")
            && self.adapter.has("subgroups")
            && wgsl.contains("subgroup");
        let with_directive = || format!("enable subgroups; {wgsl}").into();
        wgpu::ShaderSource::Wgsl(if needs_directive { with_directive() } else { wgsl.into() })
    }

    fn compile(
        &self,
        label: &str,
        wgsl: &str,
        storage: &[(u32, Access)],
        bounds_checks: bool,
    ) -> Pipeline {
        let label = Some(label);
        let source = wgpu::ShaderModuleDescriptor { label, source: self.shader_source(wgsl) };
        let checks = if bounds_checks {
            wgpu::ShaderRuntimeChecks::checked()
        } else {
            wgpu::ShaderRuntimeChecks::unchecked()
        };
        // SAFETY: our shaders' loops are bounded by sizes, and their indices by sizes and tables,
        // that the host has checked against each buffer's capacity. A user's shader runs without
        // bounds checks only in their own benchmark, after it has passed every case with them.
        let module = unsafe { self.device.create_shader_module_trusted(source, checks) };

        let storage = storage.iter().map(|&(binding, access)| {
            (binding, wgpu::BufferBindingType::Storage { read_only: access == Access::Read })
        });
        let entries: Vec<_> = std::iter::once((0, wgpu::BufferBindingType::Uniform))
            .chain(storage)
            .map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty,
                    has_dynamic_offset: false,
                    min_binding_size: None,
                },
                count: None,
            })
            .collect();
        let layout = self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let pipeline_layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let raw = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                // Every shader writes its shared memory before it reads it.
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Pipeline { raw, layout }
    }
}

#[cfg(not(target_family = "wasm"))]
impl Gpu {
    /// The compiler's error message and line number for invalid WGSL, or `None` if it is valid.
    pub async fn diagnose(&self, wgsl: &str) -> Option<(String, Option<usize>)> {
        diagnose(wgsl)
    }
}

#[cfg(target_family = "wasm")]
impl Gpu {
    /// The browser's error message and line number for invalid WGSL, or `None` if it is valid.
    pub async fn diagnose(&self, wgsl: &str) -> Option<(String, Option<usize>)> {
        let source = self.shader_source(wgsl);
        // Invalid WGSL is a validation error too, which outside a scope would end the device's use.
        let (module, refusal) = {
            let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
            let description = wgpu::ShaderModuleDescriptor { label: None, source };
            (self.device.create_shader_module(description), scope.pop())
        };
        refusal.await?;
        let mut messages = module.get_compilation_info().await.messages.into_iter();
        let error =
            messages.find(|each| each.message_type == wgpu::CompilationMessageType::Error)?;
        // A message that is about no line has line 0.
        let line = error.location.map(|place| place.line_number as usize).filter(|&line| line > 0);
        Some((error.message, line))
    }
}

/// naga's error message and line number for invalid WGSL, or `None` if it is valid.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn diagnose(wgsl: &str) -> Option<(String, Option<usize>)> {
    use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};
    let line_of = |span: wgpu::naga::Span| span.location(wgsl).line_number as usize;
    let module = match wgpu::naga::front::wgsl::parse_str(wgsl) {
        Ok(module) => module,
        Err(error) => {
            let line = error.labels().next().map(|(span, _)| line_of(span));
            return Some((error.message().into(), line));
        }
    };
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let error = validator.validate(&module).err()?;
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    // The spans run from the whole function in to the faulty expression.
    Some((message, error.spans().last().map(|(span, _)| line_of(*span))))
}
