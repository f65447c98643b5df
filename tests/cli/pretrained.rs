//! The commands on checkpoints that `transformers` saved: small seeded ones, whose words are `w5`,
//! `w6` and so on, and two real ones, which are downloaded.

use serde_json::Value;

use crate::workspace::Workspace;

fn expected(name: &str) -> Value {
    let path = format!("{}/tests/fixtures/transformers/{name}", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

fn cosine(a: &Value, b: &Value) -> f64 {
    let dot =
        |a: &Value, b: &Value| numbers(a).iter().zip(numbers(b)).map(|(a, b)| a * b).sum::<f64>();
    assert_eq!(numbers(a).len(), numbers(b).len());
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

fn lines(cases: &Value, text: impl Fn(&Value) -> String) -> String {
    cases.as_array().unwrap().iter().map(|case| text(case) + "\n").collect()
}

#[test]
fn t5_small_translates_as_transformers_does() {
    let (workspace, cases) = (Workspace::new(), &expected("real.json")["translate"]);
    let field = |key: &'static str| move |case: &Value| case[key].as_str().unwrap().to_owned();
    workspace.write("in.txt", lines(cases, |case| field("prefix")(case) + &field("source")(case)));
    let translate = format!(
        "translate --model google-t5/t5-small in.txt --max-length {}",
        cases[0]["max_new_tokens"]
    );
    assert_eq!(workspace.succeed(&translate).stdout, lines(cases, field("greedy")));
    assert_eq!(
        workspace.succeed(&format!("{translate} --beam 4")).stdout,
        lines(cases, field("beams"))
    );
    // Sampling from the likeliest token alone is greedy decoding.
    let sampled = workspace.succeed(&format!("{translate} --top-k 1")).stdout;
    assert_eq!(sampled, lines(cases, field("greedy")));
}

#[test]
fn t5_small_puts_tags_and_terms_where_they_belong() {
    let workspace = Workspace::new();
    workspace.write("terms.tsv", "dog\tHund\ncat\tMieze\nSmall Garden\tSmall Garden\n");
    workspace.write(
        "in.txt",
        "I have <b>bought</b> a new <a href=\"%(url)s\">house</a> for {name}.\nThe dog runs through the park.\nWe have a cat in Small Garden.\n",
    );
    let line = "translate --model google-t5/t5-small --target-lang de in.txt --keep-markup --glossary terms.tsv";
    assert_eq!(
        workspace.succeed(line).stdout,
        "Ich habe ein neues <a href=\"%(url)s\">Haus</a> für {name} <b>gekauft</b>.\nDer Hund läuft durch den Park.\nWir haben eine Mieze im Small Garden.\n"
    );
}

#[test]
fn minilm_embeds_as_sentence_transformers_does() {
    let (workspace, cases) = (Workspace::new(), &expected("real.json")["embed"]);
    let text = |case: &Value| {
        case["text"].as_str().unwrap().repeat(case["repeat"].as_u64().unwrap() as usize)
    };
    workspace.write("in.txt", lines(cases, text));
    let outcome = workspace.succeed("embed --model sentence-transformers/all-MiniLM-L6-v2 in.txt");
    assert!(outcome.stderr.contains("cut to the model's limit of 256 tokens"), "{outcome:?}");
    assert_eq!(outcome.stdout.lines().count(), cases.as_array().unwrap().len());
    for (index, line) in outcome.stdout.lines().enumerate() {
        assert!(cosine(&serde_json::from_str(line).unwrap(), &cases[index]["embedding"]) > 0.9999);
    }
}

#[test]
fn each_pooling_matches_and_an_array_holds_the_same_numbers() {
    let (workspace, cases) = (
        Workspace::with_fixture("sentence_bert"),
        &expected("sentence_bert/expected.json")["embed"],
    );
    workspace.write("in.txt", lines(cases, |case| case["text"].as_str().unwrap().into()));
    for (key, flags) in [
        ("embedding", ""),
        ("mean", "--normalize=false"),
        ("cls", "--normalize=false --pooling cls"),
        ("max", "--normalize=false --pooling max"),
    ] {
        let vectors = workspace
            .json(&format!("embed --model model in.txt --out out.npy --batch-tokens 16 {flags}"));
        let found: Vec<_> = vectors.as_array().unwrap().iter().flat_map(numbers).collect();
        let wanted: Vec<_> =
            cases.as_array().unwrap().iter().flat_map(|case| numbers(&case[key])).collect();
        assert!(
            found.len() == wanted.len()
                && found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-4),
            "{key}"
        );

        let array = workspace.read("out.npy");
        assert!(
            String::from_utf8_lossy(&array[..128])
                .contains(&format!("'shape': ({}, 16)", found.len() / 16))
        );
        let stored = array[128..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        assert!(stored.eq(found.iter().map(|&number| number as f32)));
    }
}

#[test]
fn pairs_are_two_segments() {
    let workspace = Workspace::with_fixture("bert");
    workspace.write("in.txt", "w7 w8\tw9\nw7 w8 [SEP] w9\t\n");
    let vectors = workspace.json("embed --model model --pairs in.txt");
    assert!(cosine(&vectors[0], &vectors[1]) < 0.999);
    workspace.write("in.txt", "w7\tw8\tw9\n");
    workspace.fail(2, "embed --model model --pairs in.txt", &["in.txt, line 1", "tab"]);
}

#[test]
fn score_gives_what_the_search_found_with_or_without_an_encoder() {
    for (family, flags) in [
        ("t5", "--beam 4 --min-length 2 --ban <pad> --ban <unk>"),
        ("gpt2", "--min-length 4 --max-length 4"),
    ] {
        let workspace = Workspace::with_fixture(family);
        let sources = Vec::from_iter((10..30).map(|id| format!("w31 w{id} w7")));
        workspace.write("in.txt", sources.join("\n"));
        let outputs =
            workspace.json(&format!("translate --model model in.txt --length-penalty 0 {flags}"));
        // T5's tokenizer ends a target with the end token, and GPT-2's does not.
        let outputs = sources.iter().zip(outputs.as_array().unwrap());
        let (source, output) =
            outputs.rev().find(|(_, output)| output["cut_off"] == (family == "gpt2")).unwrap();
        workspace.write("pair.tsv", format!("{source}\t{}\n", output["text"].as_str().unwrap()));
        let (score, found) =
            (&workspace.json("score --model model --test pair.tsv")[0], &output["score"]);
        assert!(
            (score.as_f64().unwrap() - found.as_f64().unwrap()).abs() < 1e-4,
            "{family}: {score} against {found}"
        );
    }
}

#[test]
fn a_seed_repeats_samples_and_n_best_gives_each_line_as_many() {
    let workspace = Workspace::with_fixture("gpt2");
    workspace.write("in.txt", "w31 w42\n\nw31 w42\n");
    let sample = |flags: &str| {
        workspace.succeed(&format!("generate --model model in.txt --max-length 8 {flags}")).stdout
    };
    let first = sample("--temperature 2 --top-p 0.95 --n-best 2 --seed 1");
    let lines: Vec<_> = first.lines().collect();
    assert!(
        lines.len() == 6 && lines[2..4] == ["", ""] && lines[0] != lines[1] && lines[0] != lines[4],
        "{first}"
    );
    assert_eq!(first, sample("--temperature 2 --top-p 0.95 --n-best 2 --seed 1"));
    assert_ne!(first, sample("--temperature 2 --top-p 0.95 --n-best 2 --seed 2"));
    assert_eq!(sample("--top-k 1"), sample("--beam 1"));
}

#[test]
fn a_flag_beats_the_generation_config_and_what_is_not_honoured_is_named() {
    let workspace = Workspace::with_fixture("bart");
    workspace.write("in.txt", "w31 w42 w7\n");
    workspace.write(
        "model/generation_config.json",
        r#"{"max_length": 4, "min_length": 4, "typical_p": 0.5, "min_p": 0.0}"#,
    );
    let outcome = workspace.succeed("translate --model model in.txt");
    assert_eq!(outcome.stdout.split(' ').count(), 3);
    assert!(
        outcome.stderr.contains("does not honour typical_p") && !outcome.stderr.contains("min_p"),
        "{outcome:?}"
    );
    assert_eq!(
        workspace
            .succeed("translate --model model in.txt --max-length 2")
            .stdout
            .split(' ')
            .count(),
        2
    );
}

#[test]
fn the_attention_page_has_a_map_a_head_and_keeps_text_as_text() {
    let workspace = Workspace::with_fixture("t5");
    workspace.write(
        "model/tokenizer.json",
        workspace.text("model/tokenizer.json").replace("\"w31\"", "\"<script>\""),
    );
    workspace.write("in.txt", "<script> w42 w7\n\n");
    workspace.succeed("translate --model model in.txt --min-length 3 --attention maps.html");
    let (page, config) = (workspace.text("maps.html"), expected("t5/config.json"));
    assert_eq!(
        page.matches("<svg").count() as u64,
        config["num_heads"].as_u64().unwrap() * config["num_decoder_layers"].as_u64().unwrap()
    );
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
}

#[test]
fn what_cannot_be_run_is_named() {
    let workspace = Workspace::with_fixture("bart");
    workspace.write("in.txt", "w6 ".repeat(40));
    let translate = "translate --model model in.txt";
    workspace.fail(2, translate, &["in.txt, line 1", "42 tokens", "at most 32"]);
    workspace.fail(2, &format!("{translate} --beam 2 --top-k 5"), &["exclude each other"]);
    workspace.fail(
        1,
        "translate --model google-t5/t5-small in.txt --max-memory 64MiB",
        &["the model needs", "--max-memory"],
    );
    workspace.fail(2, &format!("{translate} --attention model"), &["not a regular file"]);
    workspace.write("long.tsv", format!("source\ttarget\nw5\tw6\n\nw5\t{}\n", "w6 ".repeat(40)));
    for command in ["score", "evaluate"] {
        let command = format!("{command} --model model --test long.tsv");
        workspace.fail(2, &command, &["long.tsv, line 4", "42 tokens"]);
    }
    workspace.fail(2, &format!("{translate} --revision v1"), &["--revision", "folder"]);
    workspace.write("half.tsv", "w5\t\nw6\tw7\n");
    workspace.fail(2, "score --model model --test half.tsv", &["half.tsv", "line up"]);
    let japanese = Workspace::with_fixture("bert");
    std::fs::rename(japanese.path("model/tokenizer.json"), japanese.path("model/vocab.txt"))
        .unwrap();
    japanese
        .write("model/tokenizer_config.json", r#"{"tokenizer_class": "BertJapaneseTokenizer"}"#);
    japanese.fail(2, "embed --model model pairs.tsv", &["BertJapaneseTokenizer"]);
    Workspace::with_fixture("bert").fail(2, "translate --model model", &["no decoder"]);
    Workspace::with_fixture("gpt2").fail(2, "embed --model model pairs.tsv", &["no encoder"]);

    let edits = [
        ("model_type", "mamba".into(), "\"mamba\" is unknown"),
        ("decoder_layers", 3.into(), "no tensor decoder.layers.2.self_attn.q_proj.weight"),
        ("encoder_ffn_dim", 999.into(), "fc1.weight has the shape"),
        ("encoder_layers", 1_000_000_000.into(), "from 1 to 256"),
        ("d_model", Value::from("wide"), "d_model is wrong"),
    ];
    for (key, value, words) in edits {
        let mut config = expected("bart/config.json");
        config[key] = value;
        workspace.write("model/config.json", config.to_string());
        workspace.fail(2, translate, &[words]);
    }
    workspace.write("model/config.json", expected("bart/config.json").to_string());
    workspace
        .write("model/model.safetensors", &workspace.read("model/model.safetensors")[..30_000]);
    workspace.fail(2, translate, &["model.safetensors", "cut"]);
}

#[test]
fn a_language_flag_works_or_is_refused_and_a_missing_one_gets_a_hint() {
    let workspace = Workspace::with_fixture("t5");
    let mut config = expected("t5/config.json");
    config["task_specific_params"] = serde_json::json!({
        "translation_en_to_de": {"prefix": "w11"}, "translation_en_to_fr": {"prefix": "w12"},
    });
    workspace.write("model/config.json", config.to_string());
    workspace.write("in.txt", " w31 w7\n");
    let translate = "translate --model model in.txt --max-length 3";
    let [by_language, by_prefix, other] = ["--target-lang fr", "--prefix w12", "--prefix w11"]
        .map(|flags| workspace.json(&format!("{translate} {flags}")));
    assert!(by_language == by_prefix && by_language != other);
    workspace.fail(2, &format!("{translate} --target-lang es"), &["--target-lang", "only de, fr"]);
    assert!(workspace.succeed(translate).stderr.contains("--target-lang (de, fr)"));
    workspace.write("in.txt", "w12 w31\n");
    assert!(!workspace.succeed(translate).stderr.contains("--target-lang"));

    // With a test set, the flags also choose its columns.
    workspace.write("test.jsonl", r#"{"translation": {"en": "w5", "es": "w6", "it": "w7"}}"#);
    let score = "score --model model --test test.jsonl --source-lang en --target-lang es";
    workspace.fail(2, score, &["only de, fr"]);
    assert!(workspace.succeed(&format!("{score} --prefix w13")).stderr.contains("only chooses"));
}
