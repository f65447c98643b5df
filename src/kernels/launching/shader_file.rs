//! Turns a file under `shaders/` and some constants into WGSL.
//!
//! Each constant becomes a WGSL `const`, unless the file declares it itself. Lines that start with
//! `#` are MiniJinja statements, which include fragments, drop unused bindings and unroll loops. They
//! see the same constants, and the plain numbers that the file declares.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

use crate::error::{Error, Result};
use crate::gpu::Gpu;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Constant {
    Switch(bool),
    Number(u32),
}

/// As a WGSL literal.
impl fmt::Display for Constant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Switch(on) => write!(formatter, "{on}"),
            Self::Number(number) => write!(formatter, "{number}u"),
        }
    }
}

pub(crate) type Constants = BTreeMap<&'static str, Constant>;

/// Appended to each template line with its number, so that a compile error can be traced to that
/// line.
const LINE_MARK: &str = " //@line ";

/// Why a shader does not compile.
#[derive(Debug)]
pub(crate) struct ShaderFault {
    /// The line of the shader's own file, counted from 1, if the fault lies there.
    pub line: Option<usize>,
    /// The compiler's message, and on a further line the code that it is about.
    pub message: String,
}

impl ShaderFile {
    /// The shared file with this path under `shaders/`.
    pub fn fragment(path: &str) -> Option<Self> {
        FRAGMENTS.iter().copied().find(|fragment| fragment.path == path)
    }

    pub fn render(&self, constants: &Constants) -> Result<String> {
        self.render_text(self.text, constants).map_err(|fault| self.error(fault))
    }

    fn render_text(
        &self,
        text: &str,
        constants: &Constants,
    ) -> std::result::Result<String, ShaderFault> {
        let declared: BTreeMap<_, _> = self.declared().collect();
        let own = declared.iter().filter_map(|(&name, &value)| Some((name, Value::from(value?))));
        let mut context: BTreeMap<_, _> = own.collect();
        let mut declarations = String::new();
        for (&name, &constant) in constants {
            if !declared.contains_key(name) {
                declarations += &format!("\nconst {name} = {constant};");
            }
            let value = match constant {
                Constant::Switch(on) => Value::from(on),
                Constant::Number(number) => Value::from(number),
            };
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
        self.text.lines().filter_map(Self::declaration)
    }

    /// The constant that a line declares, with its value if that is a plain number.
    pub fn declaration(line: &str) -> Option<(&str, Option<usize>)> {
        let (name, rest) = line.strip_prefix("const ")?.split_once('=')?;
        let value = rest.split(';').next()?.trim().trim_end_matches('u').parse().ok();
        Some((name.split(':').next()?.trim(), value))
    }

    /// Why the file does not compile with these constants, or `None` if it does.
    pub async fn diagnose(&self, gpu: &Gpu, constants: &Constants) -> Option<ShaderFault> {
        match self.render_with_line_marks(constants) {
            Ok(wgsl) => Some(self.trace(&wgsl, gpu.diagnose(&wgsl).await?)),
            Err(fault) => Some(fault),
        }
    }

    /// Replaces a failure to compile with naga's message, at the line of this file that caused it.
    #[cfg(not(target_family = "wasm"))]
    pub fn explain(&self, constants: &Constants, error: Error) -> Error {
        let Ok(wgsl) = self.render_with_line_marks(constants) else { return error };
        crate::gpu::diagnose(&wgsl).map_or(error, |found| self.error(self.trace(&wgsl, found)))
    }

    /// The web has no naga, and the browser's own message is kept.
    #[cfg(target_family = "wasm")]
    pub fn explain(&self, _: &Constants, error: Error) -> Error {
        error
    }

    fn render_with_line_marks(
        &self,
        constants: &Constants,
    ) -> std::result::Result<String, ShaderFault> {
        let mark = |(line, number): (&str, usize)| {
            let is_open = |(open, close)| line.matches(open).count() > line.matches(close).count();
            let is_template = line.trim_start().starts_with('#')
                || [("{{", "}}"), ("{%", "%}")].into_iter().any(is_open);
            if is_template { format!("{line}\n") } else { format!("{line}{LINE_MARK}{number}\n") }
        };
        self.render_text(&self.text.lines().zip(1..).map(mark).collect::<String>(), constants)
    }

    /// Traces a compiler's message about a line of marked WGSL back to this file.
    fn trace(&self, wgsl: &str, (message, line): (String, Option<usize>)) -> ShaderFault {
        let line = line.and_then(|number| wgsl.lines().nth(number - 1)).unwrap_or_default();
        match line.rsplit_once(LINE_MARK) {
            Some((_, number)) => self.fault(number.parse().ok(), &message),
            None => self.fault(None, format!("{message}\n    {}", line.trim()).trim_end()),
        }
    }

    fn fault(&self, number: Option<usize>, message: &str) -> ShaderFault {
        match number.and_then(|number| self.text.lines().nth(number.checked_sub(1)?)) {
            Some(code) => {
                ShaderFault { line: number, message: format!("{message}\n    {}", code.trim()) }
            }
            None => ShaderFault { line: None, message: message.into() },
        }
    }

    fn error(&self, ShaderFault { line, message }: ShaderFault) -> Error {
        Error::Device(match line {
            Some(number) => format!("{}, line {number}: {message}", self.path),
            None => format!("{}: {message}", self.path),
        })
    }
}
