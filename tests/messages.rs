//! The library's messages name settings. Only the command knows flags.

use std::fs;
use std::path::Path;

/// The lines of code under `path` that have something like `--flag`.
fn lines_with_flags(path: &Path) -> Vec<String> {
    let name = path.file_name().unwrap().to_str().unwrap();
    if name == "bin" || name.contains("tests") {
        return Vec::new();
    }
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| lines_with_flags(&entry.unwrap().path())).collect();
    }
    if !name.ends_with(".rs") {
        return Vec::new();
    }
    let flag = regex::Regex::new(r#"(^|[\s"`(])--[a-z]"#).unwrap();
    let source = fs::read_to_string(path).unwrap();
    let lines = source.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    lines
        .filter(|line| flag.is_match(line))
        .map(|line| format!("{}: {line}", path.display()))
        .collect()
}

#[test]
fn the_library_names_no_flag() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert!(!lines_with_flags(&source.join("bin/wgformer")).is_empty(), "the search finds nothing");
    assert_eq!(lines_with_flags(&source), Vec::<String>::new());
}
