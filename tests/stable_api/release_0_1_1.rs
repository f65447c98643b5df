//! The stable items that release 0.1.1 added. No line is ever changed or removed.
//!
//! Each function here has the released signature, and compiles only while the item accepts it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::io::Read;
use std::sync::atomic::AtomicBool;

use wgformer::*;

use super::*;

implements! {
    Error, RequestUpdate, TextStream
    => Debug
}
implements! {
    ErrorKind
    => Clone + Copy + Debug + PartialEq + Eq + Hash + Serialize
}
implements! {
    ModelFiles, Transcriber, TrainedModel
    => Clone
}
implements! {
    AccuracyEvaluation, Comparison, TrainEvent, TrainPlan, TrainSummary
    => Clone + Debug + Serialize
}
implements! {
    ClassifyOptions, EmbedOptions, TranslateOptions, RerankOptions, TranscribeOptions, DeviceOptions, CorpusOptions
    => Clone + Debug + Default + Serialize + DeserializeOwned
}
implements! {
    Classification, ChangedOutput, Embedding, RankedText, TranscriptSegment, ModelInfo
    => Clone + Debug + PartialEq + Serialize
}
implements! {
    DocumentProgress<'static>
    => Clone + Copy + Debug
}
implements! {
    DocumentText
    => Clone + Debug
}
implements! {
    RequestId
    => Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash
}
implements! {
    Translation, Transcript
    => Clone + Debug + Default + PartialEq + Serialize
}
implements! {
    SpeechTask, LrSchedule
    => Clone + Copy + Debug + PartialEq + Eq + Serialize + DeserializeOwned
}
implements! {
    ModelKind
    => Clone + Copy + Debug + PartialEq + Eq + Serialize
}
implements! {
    LoadOptions, Glossary
    => Clone + Default + Serialize + DeserializeOwned
}
implements! {
    BleuTokenizer, TrainTask
    => Clone + Copy + Debug + Default + PartialEq + Eq + Serialize + DeserializeOwned
}
implements! {
    PairedTest, ValidationScores
    => Clone + Copy + Debug + PartialEq + Serialize
}
implements! {
    DocumentFormat
    => Clone + Copy + Debug + PartialEq + Eq
}
implements! {
    GlossaryTerm
    => Clone + Debug + PartialEq + Eq + Serialize
}
implements! {
    ErrorKind, ModelFiles, AccuracyEvaluation, ClassifyOptions, Classification, Classifier,
    Comparison, ChangedOutput, DocumentProgress<'static>, DocumentText, RequestId, RequestUpdate,
    Engine, RerankOptions, RankedText, Reranker, SpeechTask, TranscribeOptions, TranscriptStream,
    Transcriber, Transcript, TranscriptSegment, TextStream, ModelInfo, ModelKind, PairedTest,
    DocumentFormat, Document, Glossary, GlossaryTerm, TrainedModel, TrainTask, LrSchedule
    => Send + Sync + 'static
}
implements!(Lines => Iterator<Item = Result<String>> + Send);
implements!(TextStream => Iterator<Item = Result<TextChunk>>);
implements!(Glossary => FromIterator<(String, String)>);
implements!(Translator => Clone);

payload!(Error::File { kind: ErrorKind });
payload!(TrainEvent::TuningStarted { shapes: usize, time_limit: Duration });
payload!(TrainEvent::TuningFinished { timed: usize, improved: usize, elapsed: Duration });
payload!(TrainEvent::CorpusRead { source: String, target: String });
const _: Error = Error::Cancelled;
const _: BleuTokenizer = BleuTokenizer::Char;
const _: [Pooling; 3] = [Pooling::Last, Pooling::MeanSqrt, Pooling::WeightedMean];
const _: usize = Transcriber::SAMPLE_RATE;

fields!(TrainOptions { task: Option<TrainTask>, extend_vocabulary: bool, no_tune: bool });

fields!(AccuracyEvaluation {
    accuracy: f64,
    loss: f64,
    pairs: usize,
    cut_off: usize,
    predictions: Vec<String>,
});

fields!(ClassifyOptions {
    prefix: Option<String>,
    batch_tokens: Option<usize>,
});

fields!(Classification {
    label: String,
    score: f32,
    scores: Vec<f32>,
    cut_off: bool,
    input_tokens: usize,
    unknown_input: Vec<String>,
});

fields!(Comparison {
    bleu: PairedTest,
    chrf: PairedTest,
    changes: Vec<ChangedOutput>,
});

fields!(ChangedOutput {
    index: usize,
    source: String,
    target: String,
    output: String,
    baseline_output: String,
    chrf_change: f64,
});

fields!(DocumentProgress<'static> {
    done: usize,
    total: usize,
    texts: &'static [DocumentText],
});

fields!(DocumentText { line: usize, source: String, translation: Translation });

fields!(EmbedOptions {
    prompt_name: Option<String>,
});

fields!(Embedding {
    input_tokens: usize,
    unknown_input: Vec<String>,
});

fields!(RequestUpdate {
    id: RequestId,
    text: String,
    result: Option<Result<Translation>>,
});

fields!(TranslateOptions {
    keep_markup: bool,
    glossary: Option<Glossary>,
});

fields!(Translation {
    token_ids: Vec<u32>,
    input_tokens: usize,
    unknown_input: Vec<String>,
    unknown_output_tokens: usize,
    terms: Vec<GlossaryTerm>,
});

fields!(RerankOptions {
    prefix: Option<String>,
    batch_tokens: Option<usize>,
});

fields!(RankedText {
    index: usize,
    score: f32,
    cut_off: bool,
    input_tokens: usize,
    unknown_input: Vec<String>,
});

#[cfg(feature = "audio")]
fields!(TranscribeProgress<'static> {
    done: f64,
    total: f64,
    segments: &'static [TranscriptSegment],
});

fields!(TranscribeOptions {
    language: Option<String>,
    task: Option<SpeechTask>,
    beam: Option<usize>,
    no_speech_threshold: Option<f32>,
    allow_truncated: bool,
});

fields!(Transcript {
    text: String,
    language: Option<String>,
    language_probability: Option<f64>,
    duration: f64,
    segments: Vec<TranscriptSegment>,
});

fields!(TranscriptSegment { start: f64, end: f64, text: String });

fields!(DeviceOptions { bounds_checks: bool, no_disk: bool });

fields!(ModelInfo {
    model_type: Option<String>,
    parameters: u64,
    weight_bytes: u64,
    vocab_size: usize,
    width: usize,
    encoder_layers: usize,
    decoder_layers: usize,
    max_tokens: usize,
    prefix: Option<String>,
    source_lang: Option<String>,
    target_lang: Option<String>,
    source_languages: Vec<String>,
    target_languages: Vec<String>,
    input_prefixes: Vec<String>,
});

fields!(LoadOptions {
    revision: Option<String>,
    cancel: Option<Arc<AtomicBool>>,
});

fields!(PairedTest {
    interval: [f64; 2],
    baseline_interval: [f64; 2],
    difference_interval: [f64; 2],
    p_value: f64,
});

fields!(CorpusOptions { has_labels: bool });

const _: [DocumentFormat; 4] =
    [DocumentFormat::Po, DocumentFormat::Xliff, DocumentFormat::Srt, DocumentFormat::WebVtt];

fields!(GlossaryTerm { source: String, target: String, used: bool });

fields!(TrainPlan { task: TrainTask });

fields!(ValidationScores {
    accuracy: Option<f64>,
});

fields!(TrainSummary { valid_pairs: usize, too_few_valid_pairs: bool });

fields!(TrainedModel {
    summary: TrainSummary,
    files: BTreeMap<String, Vec<u8>>,
});

#[cfg(feature = "audio")]
fn audio_open(path: impl AsRef<Path>) -> Result<Audio> {
    Audio::open(path)
}

#[cfg(feature = "audio")]
fn audio_from_bytes(
    name: impl AsRef<Path>,
    bytes: impl AsRef<[u8]> + Send + Sync + 'static,
) -> Result<Audio> {
    Audio::from_bytes(name, bytes)
}

#[cfg(feature = "audio")]
fn audio_from_reader(name: impl AsRef<Path>, reader: impl Read) -> Result<Audio> {
    Audio::from_reader(name, reader)
}

fn error_kind(this: &Error) -> ErrorKind {
    Error::kind(this)
}

fn model_files_from_bytes<N, B>(files: impl IntoIterator<Item = (N, B)>) -> ModelFiles
where
    N: Into<String>,
    B: AsRef<[u8]> + Send + Sync + 'static,
{
    ModelFiles::from_bytes(files)
}

fn model_files_labelled(this: ModelFiles, label: impl Into<PathBuf>) -> ModelFiles {
    ModelFiles::labelled(this, label)
}

fn classifier_evaluate(
    this: &Classifier,
    test: &Corpus,
    options: &ClassifyOptions,
) -> Result<AccuracyEvaluation> {
    Classifier::evaluate(this, test, options)
}

fn embedder_evaluate(
    this: &Embedder,
    test: &Corpus,
    options: &EmbedOptions,
) -> Result<AccuracyEvaluation> {
    Embedder::evaluate(this, test, options)
}

async fn translator_attention_async(
    this: &Translator,
    text: &str,
    translation: &Translation,
    options: &TranslateOptions,
) -> Result<AttentionMap> {
    Translator::attention_async(this, text, translation, options).await
}

fn classifier_labels(this: &Classifier) -> &[String] {
    Classifier::labels(this)
}

fn classifier_max_tokens(this: &Classifier) -> usize {
    Classifier::max_tokens(this)
}

fn classifier_classify(
    this: &Classifier,
    texts: &[impl AsRef<str>],
    options: &ClassifyOptions,
) -> Result<Vec<Classification>> {
    Classifier::classify(this, texts, options)
}

async fn classifier_classify_async(
    this: &Classifier,
    texts: &[impl AsRef<str>],
    options: &ClassifyOptions,
) -> Result<Vec<Classification>> {
    Classifier::classify_async(this, texts, options).await
}

fn classifier_classify_pairs(
    this: &Classifier,
    pairs: &[(impl AsRef<str>, impl AsRef<str>)],
    options: &ClassifyOptions,
) -> Result<Vec<Classification>> {
    Classifier::classify_pairs(this, pairs, options)
}

async fn classifier_classify_pairs_async(
    this: &Classifier,
    pairs: &[(impl AsRef<str>, impl AsRef<str>)],
    options: &ClassifyOptions,
) -> Result<Vec<Classification>> {
    Classifier::classify_pairs_async(this, pairs, options).await
}

fn evaluation_compare(
    this: &Evaluation,
    baseline: &Evaluation,
    test: &Corpus,
) -> Result<Comparison> {
    Evaluation::compare(this, baseline, test)
}

fn accuracy_evaluation_compare(
    this: &AccuracyEvaluation,
    baseline: &AccuracyEvaluation,
) -> Result<PairedTest> {
    AccuracyEvaluation::compare(this, baseline)
}

fn translator_translate_document(
    this: &Translator,
    document: &Document,
    options: &TranslateOptions,
    on_progress: impl FnMut(DocumentProgress) -> ControlFlow<()>,
) -> Result<String> {
    Translator::translate_document(this, document, options, on_progress)
}

fn embedder_prompts(this: &Embedder) -> &BTreeMap<String, String> {
    Embedder::prompts(this)
}

async fn embedder_embed_async(
    this: &Embedder,
    texts: &[impl AsRef<str>],
    options: &EmbedOptions,
) -> Result<Vec<Embedding>> {
    Embedder::embed_async(this, texts, options).await
}

async fn embedder_embed_pairs_async(
    this: &Embedder,
    pairs: &[(impl AsRef<str>, impl AsRef<str>)],
    options: &EmbedOptions,
) -> Result<Vec<Embedding>> {
    Embedder::embed_pairs_async(this, pairs, options).await
}

fn embedder_tokenize(this: &Embedder, text: &str, options: &EmbedOptions) -> Result<Vec<u32>> {
    Embedder::tokenize(this, text, options)
}

fn engine_submit(this: &mut Engine, text: &str, options: &TranslateOptions) -> Result<RequestId> {
    Engine::submit(this, text, options)
}

fn engine_cancel(this: &mut Engine, id: RequestId) -> bool {
    Engine::cancel(this, id)
}

fn engine_is_idle(this: &Engine) -> bool {
    Engine::is_idle(this)
}

fn engine_step(this: &mut Engine) -> Vec<RequestUpdate> {
    Engine::step(this)
}

async fn engine_step_async(this: &mut Engine) -> Vec<RequestUpdate> {
    Engine::step_async(this).await
}

async fn translator_from_files_async(
    device: &Device,
    files: &ModelFiles,
    options: &LoadOptions,
) -> Result<Translator> {
    Translator::from_files_async(device, files, options).await
}

fn translator_model_info(this: &Translator) -> ModelInfo {
    Translator::model_info(this)
}

async fn embedder_from_files_async(
    device: &Device,
    files: &ModelFiles,
    options: &LoadOptions,
) -> Result<Embedder> {
    Embedder::from_files_async(device, files, options).await
}

fn embedder_model_info(this: &Embedder) -> ModelInfo {
    Embedder::model_info(this)
}

async fn classifier_from_files_async(
    device: &Device,
    files: &ModelFiles,
    options: &LoadOptions,
) -> Result<Classifier> {
    Classifier::from_files_async(device, files, options).await
}

fn classifier_model_info(this: &Classifier) -> ModelInfo {
    Classifier::model_info(this)
}

async fn reranker_from_files_async(
    device: &Device,
    files: &ModelFiles,
    options: &LoadOptions,
) -> Result<Reranker> {
    Reranker::from_files_async(device, files, options).await
}

fn reranker_model_info(this: &Reranker) -> ModelInfo {
    Reranker::model_info(this)
}

fn reranker_max_tokens(this: &Reranker) -> usize {
    Reranker::max_tokens(this)
}

fn reranker_rerank(
    this: &Reranker,
    query: &str,
    texts: &[impl AsRef<str>],
    options: &RerankOptions,
) -> Result<Vec<RankedText>> {
    Reranker::rerank(this, query, texts, options)
}

async fn reranker_rerank_async(
    this: &Reranker,
    query: &str,
    texts: &[impl AsRef<str>],
    options: &RerankOptions,
) -> Result<Vec<RankedText>> {
    Reranker::rerank_async(this, query, texts, options).await
}

async fn translator_score_async(
    this: &Translator,
    pairs: &[(impl AsRef<str>, impl AsRef<str>)],
    options: &TranslateOptions,
) -> Result<Vec<f64>> {
    Translator::score_async(this, pairs, options).await
}

#[cfg(feature = "audio")]
fn transcriber_transcribe_audio(
    this: &Transcriber,
    audio: Audio,
    options: &TranscribeOptions,
    on_progress: impl FnMut(TranscribeProgress) -> ControlFlow<()>,
) -> Result<Transcript> {
    Transcriber::transcribe_audio(this, audio, options, on_progress)
}

#[cfg(feature = "audio")]
async fn transcriber_transcribe_audio_async(
    this: &Transcriber,
    audio: Audio,
    options: &TranscribeOptions,
    on_progress: impl FnMut(TranscribeProgress) -> ControlFlow<()>,
) -> Result<Transcript> {
    Transcriber::transcribe_audio_async(this, audio, options, on_progress).await
}

async fn transcript_stream_scan_async(
    this: &mut TranscriptStream,
    blocks: impl Iterator<Item: AsRef<[f32]>>,
) -> Result<()> {
    TranscriptStream::scan_async(this, blocks).await
}

fn transcript_stream_push<'a>(
    this: &'a mut TranscriptStream,
    samples: &[f32],
) -> Result<&'a [TranscriptSegment]> {
    TranscriptStream::push(this, samples)
}

async fn transcript_stream_push_async<'a>(
    this: &'a mut TranscriptStream,
    samples: &[f32],
) -> Result<&'a [TranscriptSegment]> {
    TranscriptStream::push_async(this, samples).await
}

fn transcript_stream_finish(this: TranscriptStream) -> Result<Transcript> {
    TranscriptStream::finish(this)
}

async fn transcript_stream_finish_async(this: TranscriptStream) -> Result<Transcript> {
    TranscriptStream::finish_async(this).await
}

async fn transcriber_from_files_async(
    device: &Device,
    files: &ModelFiles,
    options: &LoadOptions,
) -> Result<Transcriber> {
    Transcriber::from_files_async(device, files, options).await
}

fn transcriber_model_info(this: &Transcriber) -> ModelInfo {
    Transcriber::model_info(this)
}

fn transcriber_transcribe(
    this: &Transcriber,
    samples: &[f32],
    options: &TranscribeOptions,
) -> Result<Transcript> {
    Transcriber::transcribe(this, samples, options)
}

async fn transcriber_transcribe_async(
    this: &Transcriber,
    samples: &[f32],
    options: &TranscribeOptions,
) -> Result<Transcript> {
    Transcriber::transcribe_async(this, samples, options).await
}

fn transcriber_stream(this: &Transcriber, options: &TranscribeOptions) -> Result<TranscriptStream> {
    Transcriber::stream(this, options)
}

fn transcript_to_srt(this: &Transcript) -> String {
    Transcript::to_srt(this)
}

fn transcript_to_vtt(this: &Transcript) -> String {
    Transcript::to_vtt(this)
}

async fn text_stream_next_async(this: &mut TextStream) -> Option<Result<TextChunk>> {
    TextStream::next_async(this).await
}

fn text_stream_finish(this: TextStream) -> Result<Vec<Translation>> {
    TextStream::finish(this)
}

async fn translator_translate_async(
    this: &Translator,
    texts: &[impl AsRef<str>],
    options: &TranslateOptions,
) -> Result<Vec<Translation>> {
    Translator::translate_async(this, texts, options).await
}

fn translator_text_stream(
    this: &Translator,
    texts: &[impl AsRef<str>],
    options: &TranslateOptions,
) -> Result<TextStream> {
    Translator::text_stream(this, texts, options)
}

fn translator_engine(this: &Translator) -> Engine {
    Translator::engine(this)
}

fn translator_tokenize(
    this: &Translator,
    text: &str,
    options: &TranslateOptions,
) -> Result<Vec<u32>> {
    Translator::tokenize(this, text, options)
}

fn translator_unknown_text(this: &Translator, source: &str, target: &str) -> Vec<String> {
    Translator::unknown_text(this, source, target)
}

fn translator_suggests_splitting(
    this: &Translator,
    text: &str,
    options: &TranslateOptions,
) -> bool {
    Translator::suggests_splitting(this, text, options)
}

fn translator_suggests_keeping_markup(
    this: &Translator,
    text: &str,
    options: &TranslateOptions,
) -> bool {
    Translator::suggests_keeping_markup(this, text, options)
}

async fn device_open_async(options: &DeviceOptions) -> Result<Device> {
    Device::open_async(options).await
}

fn device_check_health(this: &Device) -> Result<()> {
    Device::check_health(this)
}

fn call_prepare_for_exit() {
    wgformer::prepare_for_exit()
}

fn model_files_expected_names(this: &ModelFiles) -> Result<BTreeSet<String>> {
    ModelFiles::expected_names(this)
}

fn model_kind_of(model: impl AsRef<Path>, options: &LoadOptions) -> Result<ModelKind> {
    ModelKind::of(model, options)
}

fn model_kind_of_files(files: &ModelFiles) -> Result<ModelKind> {
    ModelKind::of_files(files)
}

fn load_options_on_download(
    this: LoadOptions,
    callback: impl Fn(&Download) + Send + Sync + 'static,
) -> LoadOptions {
    LoadOptions::on_download(this, callback)
}

fn corpus_from_bytes(
    name: impl AsRef<Path>,
    bytes: Vec<u8>,
    options: &CorpusOptions,
) -> Result<Corpus> {
    Corpus::from_bytes(name, bytes, options)
}

fn corpus_locate(this: &Corpus, index: usize) -> Result<Option<(PathBuf, usize)>> {
    Corpus::locate(this, index)
}

fn corpus_options_columns(
    this: CorpusOptions,
    source: impl Into<String>,
    target: impl Into<String>,
) -> CorpusOptions {
    CorpusOptions::columns(this, source, target)
}

fn document_format_detect(name: impl AsRef<Path>, start: &str) -> Result<Option<DocumentFormat>> {
    DocumentFormat::detect(name, start)
}

fn document_format_extensions(this: DocumentFormat) -> &'static [&'static str] {
    DocumentFormat::extensions(this)
}

fn document_open(path: impl AsRef<Path>) -> Result<Document> {
    Document::open(path)
}

fn document_from_reader(
    name: impl AsRef<Path>,
    bytes: impl Read + Send + 'static,
) -> Result<Document> {
    Document::from_reader(name, bytes)
}

fn document_format(this: &Document) -> DocumentFormat {
    Document::format(this)
}

fn glossary_open(path: impl AsRef<Path>, options: &CorpusOptions) -> Result<Glossary> {
    Glossary::open(path, options)
}

fn call_language_tag(code: &str) -> String {
    wgformer::language_tag(code)
}

fn lines_open(path: impl AsRef<Path>) -> Result<Lines> {
    Lines::open(path)
}

fn lines_new(bytes: impl Read + Send + 'static, name: impl AsRef<Path>) -> Lines {
    Lines::new(bytes, name)
}

fn lines_keep_going(this: Lines) -> Lines {
    Lines::keep_going(this)
}

fn lines_into_string(this: Lines, max_mebibytes: usize) -> Result<String> {
    Lines::into_string(this, max_mebibytes)
}

fn call_overlong_pairs(corpus: &Corpus, options: &TrainOptions) -> Result<Vec<usize>> {
    wgformer::overlong_pairs(corpus, options)
}

async fn call_train_in_memory(
    device: &Device,
    corpus: &Corpus,
    valid: Option<&Corpus>,
    options: &TrainOptions,
    on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
) -> Result<TrainedModel> {
    wgformer::train_in_memory(device, corpus, valid, options, on_event).await
}

macro_rules! loaders {
    ($($type:ident),+) => {$(
        const _: () = {
            async fn load(device: &Device, files: &ModelFiles, options: &LoadOptions) -> [Result<$type>; 4] {
                [
                    $type::load("folder"),
                    $type::load_with(device, "folder", options),
                    $type::load_async(device, "folder", options).await,
                    $type::from_files(device, files, options),
                ]
            }
        };
    )+};
}

loaders!(Translator, Embedder, Classifier, Reranker, Transcriber);

fn any<T>() -> T {
    unreachable!("its callers only have to compile")
}

fn builders() {
    let _: ClassifyOptions =
        ClassifyOptions::default().prefix(any::<String>()).batch_tokens(any::<usize>());
    let _: EmbedOptions = EmbedOptions::default()
        .pooling(any::<Pooling>())
        .normalize(any::<bool>())
        .prefix(any::<String>())
        .prompt_name(any::<String>())
        .batch_tokens(any::<usize>());
    let _: EvaluateOptions = EvaluateOptions::default()
        .translate(any::<TranslateOptions>())
        .bleu_tokenizer(any::<BleuTokenizer>());
    let _: TranslateOptions = TranslateOptions::default()
        .prefix(any::<String>())
        .source_lang(any::<String>())
        .target_lang(any::<String>())
        .beam(any::<usize>())
        .n_best(any::<usize>())
        .length_penalty(any::<f32>())
        .max_length(any::<usize>())
        .min_length(any::<usize>())
        .temperature(any::<f32>())
        .top_k(any::<usize>())
        .top_p(any::<f32>())
        .seed(any::<u64>())
        .texts_before(any::<u64>())
        .repetition_penalty(any::<f32>())
        .no_repeat_ngram(any::<usize>())
        .banned(any::<Vec<String>>())
        .forced_first(any::<String>())
        .forced_last(any::<String>())
        .target_prefix(any::<String>())
        .split_sentences(any::<bool>())
        .keep_markup(any::<bool>())
        .glossary(any::<Glossary>())
        .batch_tokens(any::<usize>());
    let _: RerankOptions =
        RerankOptions::default().prefix(any::<String>()).batch_tokens(any::<usize>());
    let _: TranscribeOptions = TranscribeOptions::default()
        .language(any::<String>())
        .task(any::<SpeechTask>())
        .beam(any::<usize>())
        .no_speech_threshold(any::<f32>())
        .allow_truncated(any::<bool>());
    let _: DeviceOptions = DeviceOptions::default()
        .adapter(any::<String>())
        .max_memory(any::<u64>())
        .variants(any::<Vec<(String, String)>>())
        .cache(any::<PathBuf>())
        .bounds_checks(any::<bool>())
        .no_disk(any::<bool>());
    let _: LoadOptions = LoadOptions::default()
        .weights(any::<WeightFormat>())
        .revision(any::<String>())
        .cancel(any::<Arc<AtomicBool>>());
    let _: CorpusOptions = CorpusOptions::default()
        .source_lang(any::<String>())
        .target_lang(any::<String>())
        .has_labels(any::<bool>());
    let _: TrainOptions = TrainOptions::default()
        .task(any::<TrainTask>())
        .preset(any::<Preset>())
        .lora(any::<usize>())
        .extend_vocabulary(any::<bool>())
        .max_steps(any::<usize>())
        .batch_tokens(any::<usize>())
        .optimizer(any::<Optimizer>())
        .learning_rate(any::<f32>())
        .warmup(any::<usize>())
        .schedule(any::<LrSchedule>())
        .weight_decay(any::<f32>())
        .dropout(any::<f32>())
        .label_smoothing(any::<f32>())
        .precision(any::<Precision>())
        .seed(any::<u64>())
        .validate_every(any::<usize>())
        .bleu_tokenizer(any::<BleuTokenizer>())
        .patience(any::<usize>())
        .average(any::<usize>())
        .keep_last(any::<bool>())
        .max_sentence_tokens(any::<usize>())
        .clip_norm(any::<f32>())
        .prefix(any::<String>())
        .source_lang(any::<String>())
        .target_lang(any::<String>())
        .source_tokenizer(any::<TokenizerKind>())
        .target_tokenizer(any::<TokenizerKind>())
        .vocab_size(any::<usize>())
        .encoder_layers(any::<usize>())
        .decoder_layers(any::<usize>())
        .width(any::<usize>())
        .feed_forward(any::<usize>())
        .heads(any::<usize>())
        .norm(any::<NormPlace>())
        .from(any::<PathBuf>())
        .load(any::<LoadOptions>())
        .max_time(any::<Duration>())
        .save_every(any::<usize>())
        .resume(any::<bool>())
        .overwrite(any::<bool>())
        .gentle(any::<bool>())
        .no_tune(any::<bool>());
}

#[test]
fn new_enums_keep_their_order_and_their_names() {
    variants!(
        serializes,
        ErrorKind {
            InvalidSetting: "invalid_setting",
            InvalidInput: "invalid_input",
            TooLong: "too_long",
            NotFound: "not_found",
            PermissionDenied: "permission_denied",
            AlreadyExists: "already_exists",
            Corrupt: "corrupt",
            Unsupported: "unsupported",
            Write: "write",
            Network: "network",
            NoAdapter: "no_adapter",
            OutOfMemory: "out_of_memory",
            DeviceLost: "device_lost",
            Device: "device",
            Diverged: "diverged",
            Cancelled: "cancelled"
        }
    );
    variants!(round_trips, SpeechTask { Transcribe: "transcribe", Translate: "translate" });
    variants!(
        serializes,
        ModelKind {
            Translator: "translator",
            Embedder: "embedder",
            Classifier: "classifier",
            Reranker: "reranker",
            Transcriber: "transcriber"
        }
    );
    variants!(
        round_trips,
        TrainTask { Translate: "translate", Embed: "embed", Classify: "classify" }
    );
    variants!(round_trips, LrSchedule { Linear: "linear", InverseSqrt: "inverse-sqrt" });
}
