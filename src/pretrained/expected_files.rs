//! Names the files of a model, for a program that fetches them itself.

use std::collections::BTreeSet;

use super::file_names::{
    ADAPTER_CONFIG, ADAPTER_WEIGHT_FILES, MODULES, WEIGHT_FILES, settings_and_tokenizers,
};
use super::sentence_modules::{Module, require_inside_model};
use super::settings::Settings;
use super::weight_file::shard_names;
use crate::error::Result;
use crate::files::ModelFiles;
use crate::text::SMALL100_CODE;

impl ModelFiles {
    /// The names of all files that loading this model from memory may read. No model has them all.
    ///
    /// The list grows with the files that are already here, since `modules.json` names subfolders
    /// and an index names shards. So start with no files, add those of the names that exist, and
    /// repeat until no name is new. The names of weights end in `.safetensors`.
    pub fn expected_names(&self) -> Result<BTreeSet<String>> {
        let [weights, index, ..] = WEIGHT_FILES;
        let mut folders = vec![String::new()];
        if let Some(list) = Settings::read_if_present(self, MODULES)? {
            for Module { path, .. } in list.whole::<Vec<_>>()? {
                require_inside_model(&list, &path)?;
                folders
                    .extend((!path.is_empty()).then(|| format!("{}/", path.trim_end_matches('/'))));
            }
        }
        let mut names = BTreeSet::from([ADAPTER_CONFIG, SMALL100_CODE].map(String::from));
        names.extend(self.contains(ADAPTER_CONFIG).then(|| ADAPTER_WEIGHT_FILES[0].into()));
        for folder in folders {
            let inside = self.subfolder(&folder);
            let shards =
                shard_names(&inside, if inside.contains(index) { index } else { weights })?;
            let own = settings_and_tokenizers().chain([index]).map(String::from).chain(shards);
            names.extend(own.map(|name| format!("{folder}{name}")));
        }
        Ok(names)
    }
}

#[test]
fn the_expected_names_grow_with_modules_and_shards() {
    let names =
        |files: &[(&str, &'static str)]| ModelFiles::from_bytes(files.to_vec()).expected_names();
    let first = names(&[]).unwrap();
    assert!(first.contains("config.json") && first.contains("model.safetensors"));
    let modules = r#"[{"path": "", "type": "Transformer"}, {"path": "2_Dense", "type": "Dense"}]"#;
    let index = r#"{"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}}"#;
    let later = names(&[(MODULES, modules), ("model.safetensors.index.json", index)]).unwrap();
    for name in ["2_Dense/config.json", "2_Dense/model.safetensors", "two.safetensors"] {
        assert!(later.contains(name) && !first.contains(name), "{name}");
    }
    assert!(!later.contains("model.safetensors"));
    assert!(names(&[(ADAPTER_CONFIG, "{}")]).unwrap().contains("adapter_model.safetensors"));
    let error = names(&[(MODULES, r#"[{"path": "../other", "type": "Dense"}]"#)]).unwrap_err();
    assert!(error.to_string().contains("outside the model's folder"), "{error}");
}
