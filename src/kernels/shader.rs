//! Turns a file under `shaders/` and some constants into WGSL.
//!
//! Each constant becomes a WGSL `const`. Lines that start with `#` are MiniJinja statements, which
//! include fragments, drop unused bindings and unroll loops; they see the same constants.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ShaderFile {
    pub path: &'static str,
    pub text: &'static str,
}

/// Embeds a file by its path under `shaders/`.
macro_rules! shader {
    ($path:literal) => {
        $crate::kernels::shader::ShaderFile {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $path)),
        }
    };
}
pub(crate) use shader;

/// The files that shaders may include.
const FRAGMENTS: &[ShaderFile] = &[
    shader!("attention/access.wgsl"),
    shader!("attention/heads.wgsl"),
    shader!("common/cells.wgsl"),
    shader!("common/dropout.wgsl"),
    shader!("common/rows.wgsl"),
    shader!("common/softmax.wgsl"),
    shader!("common/views.wgsl"),
    shader!("matmul/contract.wgsl"),
    shader!("matmul/operands.wgsl"),
    shader!("optimizer/state.wgsl"),
];

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax =
        SyntaxConfig::builder().line_statement_prefix("#").keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the delimiters are distinct"));
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    for fragment in FRAGMENTS {
        templates.add_template(fragment.path, fragment.text).expect("our fragments parse");
    }
    templates
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    Switch(bool),
    Number(u32),
}

pub(crate) type Constants = BTreeMap<&'static str, Constant>;

impl ShaderFile {
    pub fn render(&self, constants: &Constants) -> Result<String> {
        let mut wgsl = String::new();
        let mut context = BTreeMap::new();
        for (&name, &constant) in constants {
            let (literal, value) = match constant {
                Constant::Switch(on) => (on.to_string(), Value::from(on)),
                Constant::Number(number) => (format!("{number}u"), Value::from(number)),
            };
            wgsl += &format!("const {name} = {literal};\n");
            context.insert(name, value);
        }
        let body = TEMPLATES.render_named_str(self.path, self.text, context);
        Ok(wgsl + &body.map_err(|error| Error::Device(format!("{error:#}")))?)
    }
}
