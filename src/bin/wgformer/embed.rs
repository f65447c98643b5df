//! `wgformer embed`

use std::io::{self, Seek, Write};
use std::path::PathBuf;

use wgformer::{EmbedOptions, Embedder, Embedding, Pooling};

use crate::arguments::choice;
use crate::input::Input;
use crate::model_arguments::ModelArguments;
use crate::output_file::OutputFile;
use crate::terminal::{JsonList, print};
use crate::unknown_text::UnknownText;
use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Example: wgformer embed --model sentence-transformers/all-MiniLM-L6-v2 texts.txt --out texts.npy"
)]
pub struct Arguments {
    /// One text a line [default: standard input]
    file: Option<PathBuf>,
    /// Write a NumPy array with a row a line, in place of a JSON array a line
    #[arg(long, value_name = "FILE.npy")]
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
    let mut array = arguments.out.as_deref().map(OutputFile::create).transpose()?;
    let embedder = arguments.model.load(Embedder::load_with)?;
    let mut options = EmbedOptions::default();
    options.pooling = arguments.pooling;
    options.normalize = arguments.normalize;
    options.prefix.clone_from(&arguments.model.prefix);
    options.batch_tokens = arguments.model.batch_tokens;

    let (mut list, mut rows) = (JsonList::default(), 0);
    array.iter_mut().try_for_each(|array| write_header(array, rows, embedder.dimensions()))?;
    let mut unknown = UnknownText::default();
    while let Some(texts) = input.next_window()? {
        let embeddings = if arguments.pairs {
            embedder.embed_pairs(&split_pairs(&texts, &input)?, &options)
        } else {
            embedder.embed(&texts, &options)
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
            rows += 1;
            if let Some(array) = &mut array {
                vector.iter().try_for_each(|number| array.write_all(&number.to_le_bytes()))?;
            }
            if json {
                list.push(&vector)?;
            } else if array.is_none() {
                print(serde_json::to_string(&vector).map_err(io::Error::from)?)?;
            }
        }
        io::stdout().flush()?;
    }
    unknown.finish();
    if let Some(mut array) = array {
        write_header(&mut array, rows, embedder.dimensions())?;
        array.finish()?;
    }
    if json { Ok(list.finish()?) } else { Ok(()) }
}

fn split_pairs<'a>(texts: &'a [String], input: &Input) -> Outcome<Vec<(&'a str, &'a str)>> {
    let split = |(index, text): (usize, &'a String)| match text.split_once('\t') {
        None if text.trim().is_empty() => Ok(("", "")),
        Some((first, second)) if !second.trim_end().contains('\t') => Ok((first, second)),
        _ => Err(Failure::BadInput(format!(
            "{}: --pairs needs exactly one tab between two segments",
            input.place(index)
        ))),
    };
    texts.iter().enumerate().map(split).collect()
}

/// The `.npy` header, version 1.0. It is always 128 bytes, so it can be rewritten once the rows are counted.
fn write_header(array: &mut OutputFile, rows: usize, columns: usize) -> io::Result<()> {
    let description =
        format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {columns}), }}");
    array.rewind()?;
    array.write_all(b"\x93NUMPY\x01\x00\x76\x00")?;
    writeln!(array, "{description:117}")
}
