//! The text of a user's shader.

use std::path::Path;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::kernels::ShaderFile;

const MAX_MEBIBYTES: usize = 1;

/// A user's WGSL file.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShaderSource {
    /// Names it in errors. Its last component names it in tables.
    pub name: String,
    /// The WGSL, which may have template lines.
    pub text: String,
}

impl ShaderSource {
    /// Reads a file, which may be UTF-16 as PowerShell's `>` writes it.
    #[cfg(not(target_family = "wasm"))]
    pub fn read(path: &Path) -> Result<Self> {
        let text = crate::Lines::open(path)?.into_string(MAX_MEBIBYTES)?;
        Ok(Self { name: path.display().to_string(), text })
    }

    pub(super) fn leak(&self) -> Result<ShaderFile> {
        if self.text.len() > MAX_MEBIBYTES << 20 {
            let problem = format!("it is over the limit of {MAX_MEBIBYTES} MiB");
            return Err(Error::in_file(Path::new(&self.name), problem));
        }
        let text = self.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(ShaderFile { path: self.name.clone().leak(), text: text.leak() })
    }
}

/// Whether the file enables f16 outside every `#if`.
pub(super) fn enables_f16(file: ShaderFile) -> bool {
    let mut depth = 0;
    file.text.lines().map(str::trim_start).any(|line| {
        depth += i32::from(line.starts_with("#if")) - i32::from(line.starts_with("#endif"));
        let list = line.strip_prefix("enable ").and_then(|list| list.split(';').next());
        depth == 0 && list.is_some_and(|list| list.split(',').any(|name| name.trim() == "f16"))
    })
}

/// The file with other values for those of `constants` that it declares. Its lines keep their numbers.
pub(super) fn with_values(file: ShaderFile, constants: &[(&str, usize)]) -> ShaderFile {
    if constants.is_empty() {
        return file;
    }
    let rewrite = |line: &str| {
        let (name, _) = ShaderFile::declaration(line)?;
        let (_, value) = constants.iter().find(|(swept, _)| *swept == name)?;
        let (start, rest) = line.split_once('=')?;
        let (old, end) = rest.split_once(';')?;
        let suffix = if old.trim().ends_with('u') { "u" } else { "" };
        Some(format!("{start}= {value}{suffix};{end}"))
    };
    let lines = file.text.lines().map(|line| rewrite(line).unwrap_or_else(|| line.into()) + "\n");
    ShaderFile { text: lines.collect::<String>().leak(), ..file }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &'static str) -> ShaderFile {
        ShaderFile { path: "my.wgsl", text }
    }

    #[test]
    fn only_an_unconditional_line_enables_f16() {
        assert!(enables_f16(file("#if A\n#endif\nenable subgroups, f16;")));
        assert!(!enables_f16(file("#if HALF\nenable f16;\n#endif\n// enable f16;")));
    }

    #[test]
    fn a_swept_value_replaces_the_number_and_nothing_else() {
        let old = file("const A = 4u; // = 1;\nconst AB: i32 = 4;\nconst C = 4u;\n");
        let new = with_values(old, &[("A", 8), ("AB", 2)]);
        assert_eq!(new.text, "const A = 8u; // = 1;\nconst AB: i32 = 2;\nconst C = 4u;\n");
    }
}
