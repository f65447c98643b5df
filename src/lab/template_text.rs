//! Reads a shader's template without rendering it.

use crate::kernels::ShaderFile;

/// The shared file that a line includes, or imports a macro from.
pub(super) fn included_by(line: &str) -> Option<ShaderFile> {
    let rest = line.strip_prefix("#include ").or_else(|| line.strip_prefix("#from "))?;
    ShaderFile::fragment(rest.split('"').nth(1)?)
}

/// The template with each shared file in place of the line that names it. Every file's part starts
/// with its path.
pub(super) fn inlined(file: ShaderFile) -> String {
    let mut text = String::new();
    append(file, &mut text, &mut "");
    text
}

fn append(file: ShaderFile, text: &mut String, last_path: &mut &'static str) {
    for line in file.text.lines() {
        if let Some(fragment) = included_by(line) {
            append(fragment, text, last_path);
        } else if *last_path == file.path {
            text.extend([line, "\n"]);
        } else if !line.is_empty() {
            *last_path = file.path;
            *text += &format!("\n// ===== {} =====\n{line}\n", file.path);
        }
    }
}

/// Whether `name` is a word of `text` outside its line comments.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    let code = text.lines().flat_map(|line| line.split("//").next());
    code.flat_map(|line| line.split(|each: char| !each.is_alphanumeric() && each != '_'))
        .any(|word| word == name)
}
