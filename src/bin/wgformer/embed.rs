//! `wgformer embed`

use std::io;
use std::path::PathBuf;

use wgformer::{EmbedOptions, Embedder, Embedding, Pooling};

use crate::arguments::choice;
use crate::input::Input;
use crate::model_arguments::ModelArguments;
use crate::terminal::{JsonList, flush, print};
use crate::unknown_text::UnknownText;
use crate::vector_file::VectorFile;
use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Example: wgformer embed --model sentence-transformers/all-MiniLM-L6-v2 texts.txt --out texts.npy"
)]
pub struct Arguments {
    /// A file with one text on each line [default: standard input]
    file: Option<PathBuf>,
    /// Write the vectors to a .npy, .json or .jsonl file [default: print a JSON array for each line]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Each line is two segments, with a tab between them
    #[arg(long)]
    pairs: bool,
    /// mean, cls, max, last, mean-sqrt or weighted-mean [default: the model's, or mean]
    #[arg(long, value_name = "RULE", value_parser = choice::<Pooling>)]
    pooling: Option<Pooling>,
    /// Whether to scale each vector to a length of 1 [default: the model's, or false]
    #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    normalize: Option<bool>,
    #[command(flatten)]
    model: ModelArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut input = Input::open(arguments.file.as_deref())?;
    let mut out = None;
    if let Some(path) = &arguments.out {
        out = Some(VectorFile::create(path, Input::path(arguments.file.as_deref()))?);
    }
    let embedder = arguments.model.load(Embedder::load_with)?;
    let mut options = EmbedOptions::default();
    options.pooling = arguments.pooling;
    options.normalize = arguments.normalize;
    options.prefix.clone_from(&arguments.model.prefix);
    options.batch_tokens = arguments.model.batch_tokens;

    let mut list = JsonList::default();
    let mut unknown = UnknownText::default();
    while let Some(texts) = input.next_window()? {
        // The lines before a bad one are still embedded.
        let (embeddings, good_lines) = if arguments.pairs {
            let pairs: Vec<_> = texts.iter().map_while(|text| split_pair(text)).collect();
            (embedder.embed_pairs(&pairs, &options), pairs.len())
        } else {
            (embedder.embed(&texts, &options), texts.len())
        };
        for (index, Embedding { vector, cut_off, unknown_input, .. }) in
            embeddings?.into_iter().enumerate()
        {
            unknown.check_input(&unknown_input, || input.place(index));
            if cut_off {
                log::warn!(
                    "{}: the text was cut to the model's limit of {} tokens",
                    input.place(index),
                    embedder.max_tokens()
                );
            }
            if let Some(out) = &mut out {
                out.push(&vector)?;
            }
            if json {
                list.push(&vector)?;
            } else if out.is_none() {
                print(serde_json::to_string(&vector).map_err(io::Error::from)?)?;
            }
        }
        flush()?;
        if good_lines < texts.len() {
            return Err(Failure::BadInput(format!(
                "{}: --pairs needs exactly one tab between two segments",
                input.place(good_lines)
            )));
        }
    }
    unknown.finish();
    if let Some(out) = out {
        out.finish(embedder.dimensions())?;
    }
    if json { Ok(list.finish()?) } else { Ok(()) }
}

fn split_pair(text: &str) -> Option<(&str, &str)> {
    match text.split_once('\t') {
        None if text.trim().is_empty() => Some(("", "")),
        pair => pair.filter(|(_, second)| !second.trim_end().contains('\t')),
    }
}
