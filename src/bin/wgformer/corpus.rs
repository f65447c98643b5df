//! `wgformer corpus`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use serde::Serialize;
use wgformer::{Corpus, CorpusSummary, Preset, TokenizerKind, TrainOptions};

use crate::arguments::{CorpusArguments, DATA_HELP, choice};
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
    /// The targets' language, in such a file
    #[arg(long, value_name = "CODE")]
    target_lang: Option<String>,
    #[command(flatten)]
    length: LengthArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What makes a pair too long, as in `train` from scratch")]
struct LengthArguments {
    /// Drop pairs with more tokens than this on either side [default: 256]
    #[arg(long, value_name = "N")]
    max_sentence_tokens: Option<usize>,
    /// The preset that sets the vocabulary size [default: by corpus size]
    #[arg(long, value_parser = choice::<Preset>)]
    preset: Option<Preset>,
    /// How both sides are split into tokens [default: bpe]
    #[arg(long, value_name = "bpe|chars|words", value_parser = choice::<TokenizerKind>)]
    tokenizer: Option<TokenizerKind>,
    /// How sources are split, if not as --tokenizer says
    #[arg(long, value_name = "KIND", value_parser = choice::<TokenizerKind>)]
    source_tokenizer: Option<TokenizerKind>,
    /// How targets are split, if not as --tokenizer says
    #[arg(long, value_name = "KIND", value_parser = choice::<TokenizerKind>)]
    target_tokenizer: Option<TokenizerKind>,
    /// The largest vocabulary that a tokenizer may learn
    #[arg(long, value_name = "N")]
    vocab_size: Option<usize>,
    /// Text to put before each source
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prefix: Option<String>,
}

impl LengthArguments {
    fn options(&self) -> TrainOptions {
        let mut options = TrainOptions::default();
        (options.preset, options.vocab_size) = (self.preset, self.vocab_size);
        options.prefix.clone_from(&self.prefix);
        options.max_sentence_tokens = self.max_sentence_tokens;
        options.source_tokenizer = self.source_tokenizer.or(self.tokenizer);
        options.target_tokenizer = self.target_tokenizer.or(self.tokenizer);
        options
    }
}

/// The pairs that training would keep.
struct Kept {
    corpus: Corpus,
    overlong: Vec<usize>,
}

impl Kept {
    fn for_each(&self, mut visit: impl FnMut(&str, &str) -> Outcome) -> Outcome<CorpusSummary> {
        let mut indices = 0..;
        let mut summary = self.corpus.for_each(|source, target| {
            let is_overlong =
                indices.next().is_some_and(|index| self.overlong.binary_search(&index).is_ok());
            if is_overlong { Ok(()) } else { visit(source, target) }
        })?;
        summary.pairs = summary.pairs.saturating_sub(self.overlong.len());
        summary.dropped += self.overlong.len();
        Ok(summary)
    }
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
    /// How many of the dropped pairs were too long.
    too_long: usize,
    /// The length of the longest source and target, in characters.
    longest: Pair<usize>,
    first: Option<Pair<String>>,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let Arguments { data, corpus, source_lang, target_lang, .. } = arguments;
    let corpus = corpus.open(data, source_lang.as_deref(), target_lang.as_deref())?;
    // This reads the whole corpus, so an error late in a file shows before anything is printed.
    let overlong = wgformer::overlong_pairs(&corpus, &arguments.length.options())?;
    let corpus = Kept { corpus, overlong };
    let report = report(&corpus)?;
    if report.summary.pairs == 0 {
        return Err(Failure::BadInput(
            "every pair is too long; raise --max-sentence-tokens or split the pairs".into(),
        ));
    }
    if report.too_long > 0 {
        log::warn!(
            "dropped {} pairs, which are longer than --max-sentence-tokens",
            report.too_long
        );
    }
    match (arguments.print, json) {
        (true, true) => {
            let mut list = JsonList::default();
            corpus.for_each(|source, target| Ok(list.push(&Pair { source, target })?))?;
            Ok(list.finish()?)
        }
        (true, false) => print_pairs(&corpus),
        (false, true) => Ok(print_json(&report)?),
        (false, false) => Ok(print_report(&report)?),
    }
}

fn report(corpus: &Kept) -> Outcome<Report> {
    let (mut longest, mut first) = (Pair { source: 0, target: 0 }, None);
    let summary = corpus.for_each(|source, target| {
        longest.source = source.chars().count().max(longest.source);
        longest.target = target.chars().count().max(longest.target);
        first.get_or_insert_with(|| Pair { source: source.into(), target: target.into() });
        Ok(())
    })?;
    Ok(Report { summary, too_long: corpus.overlong.len(), longest, first })
}

fn print_pairs(corpus: &Kept) -> Outcome {
    let mut output = BufWriter::new(io::stdout().lock());
    corpus.for_each(|source, target| {
        serde_json::to_writer(&mut output, &Pair { source, target }).map_err(io::Error::from)?;
        Ok(writeln!(output)?)
    })?;
    Ok(output.flush()?)
}

fn print_report(Report { summary, too_long, longest, first }: &Report) -> io::Result<()> {
    print(format!("pairs           {}", summary.pairs))?;
    let empty = summary.dropped - too_long;
    print(format!("dropped         {empty} with an empty side, {too_long} too long"))?;
    print(format!("longest source  {} characters", longest.source))?;
    print(format!("longest target  {} characters", longest.target))?;
    if let Some(Pair { source, target }) = first {
        print(format!("first source    {:.200}", one_line(source)))?;
        print(format!("first target    {:.200}", one_line(target)))?;
    }
    Ok(())
}
