//! `wgformer embed`

use std::path::PathBuf;

use wgformer::{EmbedOptions, Embedder, Embedding, Pooling};

use crate::Outcome;
use crate::arguments::choice;
use crate::input::Input;
use crate::line_results::{JsonLinesArgument, LineResults, split_pairs, warn_of_cut_text};
use crate::model_arguments::ModelArguments;
use crate::terminal::print;
use crate::unknown_text::UnknownText;
use crate::vector_file::VectorFile;

#[derive(clap::Args)]
#[command(
    after_help = "Example: wgformer embed --model sentence-transformers/all-MiniLM-L6-v2 texts.txt --out texts.npy"
)]
pub struct Arguments {
    /// A file with one text on each line [default: standard input]
    file: Option<PathBuf>,
    /// Write the vectors to a .npy, .json or .jsonl file [default: print a JSON array for each line]
    #[arg(long, value_name = "FILE", conflicts_with = "json_lines")]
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
    /// Put the model's prompt of this name before each text, such as query
    #[arg(long, value_name = "NAME", conflicts_with = "prefix")]
    prompt_name: Option<String>,
    #[command(flatten)]
    output: JsonLinesArgument,
    #[command(flatten)]
    model: ModelArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut input = Input::open(arguments.file.as_deref(), arguments.output.json_lines)?;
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
    options.prompt_name.clone_from(&arguments.prompt_name);
    let embed = |_, lines: &[String]| match arguments.pairs {
        true => embedder.embed_pairs(&split_pairs(lines)?, &options),
        false => embedder.embed(lines, &options),
    };

    let mut results = LineResults::new(json, &arguments.output);
    let mut unknown = UnknownText::default();
    while let Some(texts) = input.next_window()? {
        results.process(&input, &texts, embed, |results, index, embedding| {
            let Embedding { vector, cut_off, unknown_input, .. } = embedding;
            unknown.check_input(&unknown_input, || input.place(index));
            if cut_off {
                warn_of_cut_text(input.place(index), embedder.max_tokens());
            }
            if let Some(out) = &mut out {
                out.push(&vector)?;
            }
            results.push(&vector, || match out {
                Some(_) => Ok(()),
                None => print(serde_json::to_string(&vector)?),
            })
        })?;
    }
    unknown.finish();
    if let Some(out) = out {
        out.finish(embedder.dimensions())?;
    }
    results.finish()
}
