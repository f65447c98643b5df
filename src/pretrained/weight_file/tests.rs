//! The fixtures come from `scripts/fixtures/checkpoints.py`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::WeightFile;
use crate::error::{Error, Result};
use crate::files::ModelFiles;
use crate::pretrained::file_names::WEIGHT_FILES;

const SINGLE_FILES: [&str; 3] =
    ["safetensors/model.safetensors", "zip/pytorch_model.bin", "stream/pytorch_model.bin"];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/checkpoints").join(name)
}

fn open_folder(folder: &Path) -> Result<WeightFile> {
    WeightFile::find(&ModelFiles::folder(folder))
}

/// A folder that holds only this file.
fn folder_with(name: &str, bytes: &[u8]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(Path::new(name).file_name().unwrap()), bytes).unwrap();
    folder
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let message = result.err().expect("it was accepted").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn every_form_gives_what_pytorch_saved() {
    let expected: BTreeMap<String, (Vec<usize>, Vec<f32>)> =
        serde_json::from_slice(&fs::read(fixture("expected.json")).unwrap()).unwrap();
    for form in ["safetensors", "safetensors_shards", "zip", "zip_shards", "stream"] {
        let weights = open_folder(&fixture(form)).unwrap();
        assert_eq!(weights.names().count(), expected.len() + 2);
        for (name, (shape, values)) in &expected {
            assert_eq!(weights.shape(name), Some(&shape[..]));
            let count = values.len();
            for range in [0..count, 0..count / 3, count / 3..count / 2, count / 2..count, 0..0] {
                let found = weights.read(name, range.clone()).unwrap();
                assert_eq!(found, values[range], "{form}: {name}");
            }
        }
        let blamed = weights.path_of("infinite").to_str().unwrap();
        assert!(!blamed.ends_with("json"));
        assert_refused(weights.read("infinite", 0..2), &[blamed, "not finite"]);
        assert_refused(weights.read("integers", 0..1), &["integers is I64"]);
        assert_refused(weights.read("absent", 0..1), &[form, "no tensor absent"]);
        assert_refused(weights.read("matrix", 1..25), &["[4, 6]", "1..25"]);
    }
}

#[test]
fn safetensors_load_from_memory_and_pytorch_files_are_refused_by_name() {
    let open_in_memory = |form: &str| {
        let files = fs::read_dir(fixture(form))
            .unwrap()
            .map(std::io::Result::unwrap)
            .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()));
        WeightFile::find(&ModelFiles::from_bytes(files))
    };
    let expected = open_folder(&fixture("zip")).unwrap().read("matrix", 3..20).unwrap();
    for form in ["safetensors", "safetensors_shards"] {
        assert_eq!(open_in_memory(form).unwrap().read("matrix", 3..20).unwrap(), expected);
    }
    assert_refused(open_in_memory("zip"), &["pytorch_model.bin", "convert"]);
}

#[test]
fn a_file_cut_anywhere_is_refused_when_opened() {
    for name in SINGLE_FILES {
        let whole = fs::read(fixture(name)).unwrap();
        for length in (0..whole.len()).rev().step_by(13).chain([0]) {
            let folder = folder_with(name, &whole[..length]);
            let (_, file) = name.split_once('/').unwrap();
            assert_refused(open_folder(folder.path()), &[file, "cut short"]);
        }
    }
}

#[test]
fn an_index_names_only_files_beside_it() {
    let open = |shard: &str| {
        let index = json!({"weight_map": {"matrix": shard}}).to_string();
        open_folder(folder_with(WEIGHT_FILES[1], index.as_bytes()).path())
    };
    let elsewhere = fixture(SINGLE_FILES[0]);
    for shard in ["../model.safetensors", "a/../../b", "..", "", elsewhere.to_str().unwrap()] {
        assert_refused(open(shard), &["index.json", "outside"]);
    }
    assert_refused(open("lost.safetensors"), &["lost.safetensors", "copy"]);
}

#[cfg(unix)]
#[test]
fn shards_may_be_links_as_in_the_hubs_cache() {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture("safetensors_shards")).unwrap().map(|file| file.unwrap()) {
        std::os::unix::fs::symlink(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    assert_eq!(open_folder(folder.path()).unwrap().read("matrix", 0..24).unwrap().len(), 24);
}

#[test]
fn a_tensor_cannot_claim_more_than_its_file_holds() {
    let weights = WeightFile::open_path(&fixture("expanded.bin")).unwrap();
    assert_refused(weights.read("expanded", 0..1), &["expanded.bin", "larger than its file"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1024, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_mangled_file_gives_finite_numbers_or_an_error_that_names_it(
        name in select(&SINGLE_FILES[..]),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..4),
    ) {
        let mut bytes = fs::read(fixture(name)).unwrap();
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        let folder = folder_with(name, &bytes);
        let reads = match open_folder(folder.path()) {
            Ok(file) => {
                let read = |name| file.read(name, 0..file.shape(name).unwrap().iter().product());
                file.names().map(read).collect()
            }
            Err(error) => vec![Err(error)],
        };
        for read in reads {
            prop_assert!(match read {
                Ok(values) => values.iter().all(|value| value.is_finite()),
                Err(Error::File { path, .. }) => path.parent() == Some(folder.path()),
                Err(_) => false,
            }, "{name}");
        }
    }
}
