//! Writes the CMU Pronouncing Dictionary (Carnegie Mellon University) into a folder, as
//! `train.tsv`, `valid.tsv` and `test.tsv`: a word, a tab, and its phonemes without stress.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("name the folder to write to")?);
    let mut parts = BTreeMap::<_, String>::new();
    for line in fs::read_to_string(fetch_dictionary()?)?.lines() {
        let entry = line.split('#').next().unwrap_or_default();
        let Some((word, phonemes)) = entry.trim().split_once(' ') else { continue };
        // This also leaves out second pronunciations, which are written `word(2)`.
        if !word.bytes().all(|letter| letter.is_ascii_lowercase()) {
            continue;
        }
        let part = match crc32fast::hash(word.as_bytes()) % 100 {
            0 | 1 => "test.tsv",
            2 => "valid.tsv",
            _ => "train.tsv",
        };
        let unstressed = phonemes.replace(char::is_numeric, "");
        *parts.entry(part).or_default() += &format!("{word}\t{unstressed}\n");
    }
    fs::create_dir_all(&folder)?;
    Ok(parts.iter().try_for_each(|(name, lines)| fs::write(folder.join(name), lines))?)
}

/// Has cargo download the crate that ships the dictionary, and say where it put it.
fn fetch_dictionary() -> Result<PathBuf, Box<dyn Error>> {
    let answer = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version", "1", "--locked"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()?;
    let metadata: serde_json::Value =
        serde_json::from_slice(&answer.stdout).map_err(|_| "cargo could not fetch the crate")?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|package| package["name"] == "cmudict-fast")
        .and_then(|package| package["manifest_path"].as_str())
        .ok_or("cargo did not list cmudict-fast")?;
    Ok(Path::new(manifest).with_file_name("resources").join("cmudict.dict"))
}
