//! `wgformer corpus`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use serde::Serialize;
use wgformer::{Corpus, CorpusSummary};

use crate::arguments::{CorpusArguments, DATA_HELP};
use crate::terminal::{JsonList, one_line, print, print_json};
use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Example: wgformer corpus memory.tmx --source-lang en --target-lang fr --print"
)]
pub struct Arguments {
    #[arg(help = DATA_HELP, value_name = "DATA", num_args = 1..=2, required = true)]
    data: Vec<PathBuf>,
    /// Write the pairs as JSON Lines, with `source` and `target`
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    corpus: CorpusArguments,
    /// The sources' language, in a file that labels its texts by language
    #[arg(long, value_name = "CODE")]
    source_lang: Option<String>,
    /// The targets' language, likewise
    #[arg(long, value_name = "CODE")]
    target_lang: Option<String>,
}

#[derive(Serialize)]
struct Pair<Text> {
    source: Text,
    target: Text,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    summary: CorpusSummary,
    /// In characters.
    longest: Pair<usize>,
    first: Option<Pair<String>>,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let Arguments { data, corpus, source_lang, target_lang, .. } = arguments;
    let corpus = corpus.open(data, source_lang.as_deref(), target_lang.as_deref())?;
    // Also before printing, so that a fault late in a file does not leave half an output.
    let report = report(&corpus)?;
    match (arguments.print, json) {
        (true, true) => {
            let mut list = JsonList::default();
            corpus
                .for_each::<Failure>(|source, target| Ok(list.push(&Pair { source, target })?))?;
            Ok(list.finish()?)
        }
        (true, false) => print_pairs(&corpus),
        (false, true) => Ok(print_json(&report)?),
        (false, false) => Ok(print_report(&report)?),
    }
}

fn report(corpus: &Corpus) -> Outcome<Report> {
    let (mut longest, mut first) = (Pair { source: 0, target: 0 }, None);
    let summary = corpus.for_each::<Failure>(|source, target| {
        longest.source = source.chars().count().max(longest.source);
        longest.target = target.chars().count().max(longest.target);
        first.get_or_insert_with(|| Pair { source: source.into(), target: target.into() });
        Ok(())
    })?;
    Ok(Report { summary, longest, first })
}

fn print_pairs(corpus: &Corpus) -> Outcome {
    let mut output = BufWriter::new(io::stdout().lock());
    corpus.for_each::<Failure>(|source, target| {
        serde_json::to_writer(&mut output, &Pair { source, target }).map_err(io::Error::from)?;
        Ok(writeln!(output)?)
    })?;
    Ok(output.flush()?)
}

fn print_report(Report { summary, longest, first }: &Report) -> io::Result<()> {
    print(format!("pairs           {}", summary.pairs))?;
    print(format!("dropped         {} with an empty side", summary.dropped))?;
    print(format!("longest source  {} characters", longest.source))?;
    print(format!("longest target  {} characters", longest.target))?;
    if let Some(Pair { source, target }) = first {
        print(format!("first source    {:.200}", one_line(source)))?;
        print(format!("first target    {:.200}", one_line(target)))?;
    }
    print("Training also drops pairs over --max-sentence-tokens, which it counts after tokenizing.")
}
