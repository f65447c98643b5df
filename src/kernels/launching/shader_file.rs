//! Turns a file under `shaders/` and some constants into WGSL.
//!
//! Each constant becomes a WGSL `const`, unless the file declares it itself. Lines that start with `#` are MiniJinja statements, which
//! include fragments, drop unused bindings and unroll loops; they see the same constants.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct ShaderFile {
    pub path: &'static str,
    pub text: &'static str,
}

/// Embeds a file by its path under `shaders/`.
macro_rules! shader {
    ($path:literal) => {
        $crate::kernels::ShaderFile {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $path)),
        }
    };
}
pub(crate) use shader;

/// The files that shaders may include.
pub(in crate::kernels) const FRAGMENTS: &[ShaderFile] = &[
    shader!("attention/heads.wgsl"),
    shader!("attention/mask.wgsl"),
    shader!("attention/operands.wgsl"),
    shader!("attention/tiled/tile.wgsl"),
    shader!("common/activation.wgsl"),
    shader!("common/cells.wgsl"),
    shader!("common/dropout.wgsl"),
    shader!("common/hash.wgsl"),
    shader!("common/precision.wgsl"),
    shader!("common/rows.wgsl"),
    shader!("common/softmax.wgsl"),
    shader!("common/views.wgsl"),
    shader!("common/weights.wgsl"),
    shader!("contrastive/length.wgsl"),
    shader!("top_k/logits.wgsl"),
    shader!("matmul/contract.wgsl"),
    shader!("matmul/epilogue.wgsl"),
    shader!("matmul/operands.wgsl"),
    shader!("softmax/mask.wgsl"),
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

/// Appended to each template line with its number, so that a compile error can be traced to that
/// line.
const LINE_MARK: &str = " //@line ";

impl ShaderFile {
    pub fn render(&self, constants: &Constants) -> Result<String> {
        self.render_text(self.text, constants)
    }

    fn render_text(&self, text: &str, constants: &Constants) -> Result<String> {
        let (mut declarations, mut context) = (String::new(), BTreeMap::new());
        for (&name, &constant) in constants {
            let (literal, value) = match constant {
                Constant::Switch(on) => (on.to_string(), Value::from(on)),
                Constant::Number(number) => (format!("{number}u"), Value::from(number)),
            };
            if self.declared().all(|(own, _)| own != name) {
                declarations += &format!("\nconst {name} = {literal};");
            }
            context.insert(name, value);
        }
        let body = TEMPLATES.render_named_str(self.path, text, context).map_err(|error| {
            let line = error.line().filter(|_| error.name() == Some(self.path));
            self.fault(
                line,
                &format!("{}: {}", error.kind(), error.detail().unwrap_or("in a template line")),
            )
        });
        // WGSL's declarations may come in any order, but `enable` lines must come first.
        Ok(body? + &declarations)
    }

    /// The constants that the file declares, each with its value if that is a plain number.
    pub fn declared(&self) -> impl Iterator<Item = (&'static str, Option<usize>)> {
        self.text.lines().filter_map(|line| {
            let (name, rest) = line.strip_prefix("const ")?.split_once('=')?;
            let value = rest.split(';').next()?.trim().trim_end_matches('u').parse().ok();
            Some((name.split(':').next()?.trim(), value))
        })
    }

    /// Replaces a failure to compile with naga's message, at the line of this file that caused it.
    #[cfg(not(target_family = "wasm"))]
    pub fn explain(&self, constants: &Constants, error: Error) -> Error {
        let mark = |(line, number): (&str, usize)| {
            let is_open = |(open, close)| line.matches(open).count() > line.matches(close).count();
            let is_template = line.trim_start().starts_with('#')
                || [("{{", "}}"), ("{%", "%}")].into_iter().any(is_open);
            if is_template { format!("{line}\n") } else { format!("{line}{LINE_MARK}{number}\n") }
        };
        let marked: String = self.text.lines().zip(1..).map(mark).collect();
        let Ok(wgsl) = self.render_text(&marked, constants) else { return error };
        let Some((message, line)) = crate::gpu::diagnose(&wgsl) else { return error };
        let line = line.and_then(|number| wgsl.lines().nth(number - 1)).unwrap_or_default();
        match line.rsplit_once(LINE_MARK) {
            Some((_, number)) => self.fault(number.parse().ok(), &message),
            None => self.fault(None, &format!("{message}\n    {}", line.trim())),
        }
    }

    /// The web has no naga, and the browser's own message is kept.
    #[cfg(target_family = "wasm")]
    pub fn explain(&self, _: &Constants, error: Error) -> Error {
        error
    }

    fn fault(&self, number: Option<usize>, message: &str) -> Error {
        let line = number.and_then(|number| Some((number, self.text.lines().nth(number - 1)?)));
        Error::Device(match line {
            Some((number, line)) => {
                format!("{}, line {number}: {message}\n    {}", self.path, line.trim())
            }
            None => format!("{}: {message}", self.path),
        })
    }
}
