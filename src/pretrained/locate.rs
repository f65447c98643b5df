//! Finds the files of a model that is named by its folder or by its Hugging Face id.

use std::path::{Path, PathBuf};

use super::options::{LoadOptions, Purpose};
use super::other_formats::is_lone_adapter;
use super::peft;
use crate::error::{Error, ErrorKind, Result, note, require};
use crate::files::ModelFiles;
use crate::kernels::Device;

impl LoadOptions {
    /// An id is downloaded into the cache that Python's libraries use. A model that does not suit
    /// `purpose` is refused before its weights are downloaded. A PEFT adapter comes with the files of
    /// its base model.
    pub(crate) fn locate(
        &self,
        device: &Device,
        model: &Path,
        purpose: Purpose,
    ) -> Result<ModelFiles> {
        self.locate_with_base(device.may_use_disk(), model, purpose)
    }

    /// The same, where there is no device whose `no_disk` could rule out the download cache.
    pub(super) fn locate_on_disk(&self, model: &Path, purpose: Purpose) -> Result<ModelFiles> {
        self.locate_with_base(true, model, purpose)
    }

    fn locate_with_base(
        &self,
        may_use_disk: bool,
        model: &Path,
        purpose: Purpose,
    ) -> Result<ModelFiles> {
        let files = self.locate_one(may_use_disk, model, purpose)?;
        if !is_lone_adapter(|name| files.contains(name)) {
            return Ok(files);
        }
        let config = peft::read_config(&files)?;
        let base = PathBuf::from(config.or("base_model_name_or_path", String::new())?);
        if !base.is_dir() && !base.to_str().is_some_and(is_id) {
            return Err(config.unsupported(format!(
                "this PEFT adapter's base model, {base:?}, is neither a folder nor a Hugging Face id \
                 with its owner; correct base_model_name_or_path"
            )));
        }
        if purpose != Purpose::Inspecting {
            note!("{} is a LoRA adapter, and is merged into {}", model.display(), base.display());
        }
        let revision = config.optional("revision")?.filter(|_| !base.is_dir());
        let base = Self { revision, ..self.clone() }.locate_one(may_use_disk, &base, purpose)?;
        Ok(files.over(base))
    }

    fn locate_one(&self, may_use_disk: bool, model: &Path, purpose: Purpose) -> Result<ModelFiles> {
        if model.is_dir() {
            require!(
                self.revision.is_none(),
                "`revision` is for a Hugging Face id, and {model:?} is a folder"
            );
            return Ok(ModelFiles::folder(model));
        }
        if model.exists() {
            return Err(Error::in_file(
                model,
                "it is a file; name the folder that holds the model",
            ));
        }
        let Some(id) = model.to_str().filter(|id| is_id(id)) else {
            let problem = "there is no such folder; name the one that training wrote, or a \
                Hugging Face id with its owner, such as google-t5/t5-small";
            return Err(Error::file(ErrorKind::NotFound, model, problem));
        };
        require!(
            may_use_disk,
            "{id} is not a folder, and `no_disk` rules out the download cache; load it from bytes"
        );
        self.download(id, purpose)
    }

    #[cfg(feature = "hub")]
    fn download(&self, id: &str, purpose: Purpose) -> Result<ModelFiles> {
        super::hub::fetch(id, purpose, self, &super::hub::HubSettings::from_environment()?)
    }

    #[cfg(not(feature = "hub"))]
    fn download(&self, id: &str, _: Purpose) -> Result<ModelFiles> {
        let problem =
            "there is no such folder; to fetch models by id, build with the `hub` feature";
        Err(Error::file(ErrorKind::NotFound, Path::new(id), problem))
    }
}

/// Whether the text is `owner/name`. A bare name is taken for a mistyped folder, and is never sent
/// to the hub.
fn is_id(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter))
            && !name.contains("--")
    };
    text.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

#[test]
fn a_path_is_never_taken_for_an_id() {
    let folder = tempfile::tempdir().unwrap();
    let device = Device::for_tests();
    let locate =
        |options: LoadOptions, path: &Path| options.locate(&device, path, Purpose::Generating);
    let problem = |options, path: &Path| locate(options, path).unwrap_err().to_string();
    let plain = LoadOptions::default;
    assert_eq!(locate(plain(), folder.path()).unwrap().location(), folder.path());
    assert!(problem(plain().revision("v1"), folder.path()).contains("is a folder"));
    assert!(
        problem(plain(), &folder.path().join("typo")).contains("typo: there is no such folder")
    );
    std::fs::write(folder.path().join("file"), "").unwrap();
    assert!(problem(plain(), &folder.path().join("file")).contains("it is a file"));
    for path in ["model", "./model", "../model", "a/b/c", "runs/", "my runs/model", "a--b/c"] {
        assert!(!is_id(path), "{path}");
    }
    assert!(is_id("sentence-transformers/all-MiniLM-L6-v2"));
}
