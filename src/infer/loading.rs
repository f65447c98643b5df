//! The ways to load each type that runs a model, and their descriptions.

use super::{Classifier, Embedder, Reranker, Translator, longest_sentence};
use crate::error::Result;
use crate::files::ModelFiles;
use crate::kernels::Device;
use crate::pretrained::{LoadOptions, Model, ModelInfo, Purpose};

impl Translator {
    /// Loads a model from files in memory. It works with any async runtime, and on the web.
    pub async fn from_files_async(
        device: &Device,
        files: &ModelFiles,
        options: &LoadOptions,
    ) -> Result<Self> {
        Model::load(device, files, options.weights, Purpose::Generating).await.map(Self::new)
    }

    /// The model's family, sizes, limits and languages.
    pub fn model_info(&self) -> ModelInfo {
        self.model.info(longest_sentence(&self.model.network.transformer.config))
    }
}

impl Embedder {
    /// Loads a model from files in memory. It works with any async runtime, and on the web.
    pub async fn from_files_async(
        device: &Device,
        files: &ModelFiles,
        options: &LoadOptions,
    ) -> Result<Self> {
        load_pooling_model(device, files, options, Purpose::Embedding).await.map(Self::new)
    }

    /// The model's family, sizes and limits.
    pub fn model_info(&self) -> ModelInfo {
        self.model.info(self.max_tokens())
    }
}

impl Classifier {
    /// Loads a model from files in memory. It works with any async runtime, and on the web.
    pub async fn from_files_async(
        device: &Device,
        files: &ModelFiles,
        options: &LoadOptions,
    ) -> Result<Self> {
        load_pooling_model(device, files, options, Purpose::Classifying).await.map(Self::new)
    }

    /// The model's family, sizes and limits.
    pub fn model_info(&self) -> ModelInfo {
        self.model.info(self.max_tokens())
    }
}

impl Reranker {
    /// Loads a model from files in memory. It works with any async runtime, and on the web.
    pub async fn from_files_async(
        device: &Device,
        files: &ModelFiles,
        options: &LoadOptions,
    ) -> Result<Self> {
        load_pooling_model(device, files, options, Purpose::Classifying).await.and_then(Self::new)
    }

    /// The model's family, sizes and limits.
    pub fn model_info(&self) -> ModelInfo {
        self.model.info(self.max_tokens())
    }
}

async fn load_pooling_model(
    device: &Device,
    files: &ModelFiles,
    options: &LoadOptions,
    purpose: Purpose,
) -> Result<Model> {
    let mut model = Model::load(device, files, options.weights, purpose).await?;
    // The encoder was trained with the model's prefix and source language on every text.
    let prefix = model.input_prefix(None, None)?.to_owned();
    model.prompt.prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
    model.tokenizers.set_languages(model.prompt.source_lang.as_deref(), None)?;
    Ok(model)
}

/// The forms that block, or that need a disk and threads.
#[cfg(not(target_family = "wasm"))]
mod native {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::path::Path;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::{
        Classifier, Device, Embedder, LoadOptions, ModelFiles, Purpose, Reranker, Result,
        Translator,
    };
    use crate::error::Error;
    use crate::gpu::block_on;

    macro_rules! loading_functions {
        ($type:ty, $purpose:expr) => {
            impl $type {
                /// Loads a folder, or a Hugging Face id, onto the default device.
                pub fn load(model: impl AsRef<Path>) -> Result<Self> {
                    Self::load_with(&Device::new()?, model, &LoadOptions::default())
                }

                /// Loads a folder, or a Hugging Face id, onto `device`.
                pub fn load_with(
                    device: &Device,
                    model: impl AsRef<Path>,
                    options: &LoadOptions,
                ) -> Result<Self> {
                    let files = options.locate(device, model.as_ref(), $purpose)?;
                    Self::from_files(device, &files, options)
                }

                /// The async form of [`load_with`](Self::load_with). It works with any runtime,
                /// because it downloads and reads on a thread of its own. Dropping the future
                /// cancels a download.
                pub async fn load_async(
                    device: &Device,
                    model: impl AsRef<Path>,
                    options: &LoadOptions,
                ) -> Result<Self> {
                    let device = device.clone();
                    let model = model.as_ref().to_owned();
                    on_thread(options, move |options| Self::load_with(&device, model, options))
                        .await
                }

                /// Loads a model from files in memory onto `device`.
                pub fn from_files(
                    device: &Device,
                    files: &ModelFiles,
                    options: &LoadOptions,
                ) -> Result<Self> {
                    block_on(Self::from_files_async(device, files, options))
                }
            }
        };
    }

    loading_functions!(Translator, Purpose::Generating);
    loading_functions!(crate::Transcriber, Purpose::Transcribing);
    loading_functions!(Embedder, Purpose::Embedding);
    loading_functions!(Classifier, Purpose::Classifying);
    loading_functions!(Reranker, Purpose::Classifying);

    struct SetOnDrop(Arc<AtomicBool>);

    impl Drop for SetOnDrop {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    /// Runs `load` on a new thread, with options that cancel a download if this future is dropped.
    async fn on_thread<T: Send + 'static>(
        options: &LoadOptions,
        load: impl FnOnce(&LoadOptions) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let abandoned = SetOnDrop(Arc::default());
        let options = LoadOptions { abandoned: Some(abandoned.0.clone()), ..options.clone() };
        let (sender, receiver) = futures_channel::oneshot::channel();
        let run = move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| load(&options)))));
        std::thread::Builder::new().name("wgformer-loader".into()).spawn(run).map_err(|error| {
            Error::Device(format!("cannot start a thread to load the model: {error}"))
        })?;
        // A panic, which may come from the caller's callback, continues in the caller's task.
        receiver
            .await
            .expect("the thread always answers")
            .unwrap_or_else(|panic| resume_unwind(panic))
    }
}
