//! `serve`, on a free port of the loopback address.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::workspace::Workspace;

const JSON: &str = "Content-Type: application/json\r\n";
const FORM: &str = "Content-Type: application/x-www-form-urlencoded\r\n";

struct Server {
    process: Child,
    address: String,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Answer {
    fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    #[track_caller]
    fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Server {
    fn start(workspace: &Workspace, flags: &str) -> Self {
        let mut command = workspace.command(&format!("serve --port 0 --json {flags}"));
        command
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(workspace.path("log")).unwrap());
        let mut process = command.spawn().unwrap();
        let lines = BufReader::new(process.stdout.as_mut().unwrap()).lines().take(3);
        let record: String = lines.map(Result::unwrap).collect();
        let record: Value =
            serde_json::from_str(&record).unwrap_or_else(|_| panic!("{}", workspace.text("log")));
        Self { process, address: record["url"].as_str().unwrap().replace("http://", "") }
    }

    /// Sends a head that promises a body of this length.
    fn open(&self, route: &str, headers: &str, length: usize) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
        let head = format!(
            "{route} HTTP/1.1\r\n{host}Connection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
        );
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    fn begin(&self, route: &str, headers: &str, body: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = self.open(route, headers, body.as_ref().len());
        stream.write_all(body.as_ref()).unwrap();
        stream
    }

    fn send(&self, route: &str, headers: &str, body: impl AsRef<[u8]>) -> Answer {
        Answer::read(self.begin(route, headers, body))
    }

    fn post(&self, path: &str, body: Value) -> Answer {
        self.send(&format!("POST {path}"), JSON, body.to_string())
    }

    fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "", "")
    }

    fn wait_for_metric(&self, line: &str) {
        let started = Instant::now();
        while !self.get("/metrics").body.contains(line) {
            assert!(started.elapsed() < Duration::from_secs(300), "{}", self.get("/metrics").body);
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn query(text: impl Into<Value>) -> Value {
    json!({"q": text.into(), "source": "en", "target": "de"})
}

fn with(mut body: Value, key: &str, value: impl Into<Value>) -> Value {
    body[key] = value.into();
    body
}

#[test]
fn libretranslates_api_gives_the_commands_results() {
    let workspace = Workspace::with_fixture("marian");
    workspace.write("in.txt", "w9 w31\nw10 w11 w12\nw9 <b>w31</b>\n");
    let texts = |flags: &str| -> Vec<String> {
        workspace
            .succeed(&format!("translate --model model in.txt {flags}"))
            .stdout
            .lines()
            .map(String::from)
            .collect()
    };
    let [best, ranked] = [texts("--keep-markup"), texts("--n-best 3")];
    let server = Server::start(&workspace, "--model model --source-lang en --target-lang de");
    let translate = |body| server.post("/translate", body).json(200);

    assert_eq!(translate(query("w9 w31")), json!({"translatedText": best[0]}));
    assert_eq!(translate(query(["w10 w11 w12", ""]))["translatedText"], json!([best[1], ""]));
    assert_eq!(
        translate(query(" w9 w31\r\n\nw10 w11 w12"))["translatedText"],
        format!(" {}\r\n\n{}", best[0], best[1])
    );
    assert_eq!(
        translate(with(query("w9 <b>w31</b>"), "format", "html"))["translatedText"],
        best[2]
    );
    assert_eq!(
        translate(with(query("w9 w31"), "alternatives", 2)),
        json!({"translatedText": ranked[0], "alternatives": ranked[1..3]})
    );
    let form = server.send("POST /translate", FORM, "q=w9+w31&source=auto&target=de-DE").json(200);
    assert_eq!(
        (&form["translatedText"], &form["detectedLanguage"]["language"]),
        (&json!(best[0]), &json!("en"))
    );
    assert_eq!(
        server.get("/languages").json(200),
        json!([{"code": "de", "name": "German", "targets": []}, {"code": "en", "name": "English", "targets": ["de"]}])
    );

    std::thread::scope(|scope| {
        for index in 0..8 {
            let (translate, best) = (&translate, &best);
            let text = ["w9 w31", "w10 w11 w12"][index % 2];
            scope.spawn(move || {
                assert_eq!(translate(query(text))["translatedText"], best[index % 2])
            });
        }
    });

    for (body, status, words) in [
        (json!({"source": "en", "target": "de"}), 400, "\"q\" is missing"),
        (with(query("w9"), "target", "fr"), 400, "not supported"),
        (with(query("w9"), "format", "pdf"), 400, "text, html"),
        (with(query("w9"), "alternatives", -1), 400, "whole number"),
        (query([1]), 400, "only text"),
        (json!([]), 400, "malformed"),
        (with(query("w9 ".repeat(200)), "alternatives", 1), 413, "tokens"),
        (query("\n".repeat(20_001)), 413, "20000 lines"),
        (with(query("w9"), "model", "other"), 404, "[\"model\"]"),
        (query("x".repeat(100_001)), 413, "100000 characters"),
        (query(vec!["w9"; 2_049]), 413, "2048 texts"),
        (query("x".repeat(3 << 20)), 413, "2 MiB"),
    ] {
        let error = server.post("/translate", body).json(status);
        assert!(error["error"].as_str().unwrap().contains(words), "{error}");
    }
    server.get("/translate").json(405);
    server.get("/w31").json(404);
    assert!(!workspace.text("log").contains("w31") && !server.get("/metrics").body.contains("w31"));
}

#[test]
fn openais_and_coheres_apis_give_the_commands_results() {
    let workspace = Workspace::with_fixture("sentence_bert")
        .with_copy("heads/reranker", "ranker")
        .with_copy("whisper", "speech");
    workspace.write("in.txt", "w9 w31\nw10 w11 w12\n");
    let vectors = workspace.json("embed --model model in.txt");
    let ranked = workspace.json("rerank --model ranker --query w9 in.txt");
    let subtitles = workspace
        .succeed("transcribe --model speech/model speech/recording.wav --format srt")
        .stdout;
    let server = Server::start(&workspace, "--model model --model ranker --model speech/model");
    let assert_close =
        |found: f64, expected: &Value| assert!((found - expected.as_f64().unwrap()).abs() < 1e-5);

    assert_eq!(server.get("/v1/models").json(200)["data"][1]["id"], "ranker");
    assert_eq!(server.get("/v1/models/speech/model").json(200)["kind"], "transcriber");
    std::thread::scope(|scope| {
        for index in 0..6 {
            let (server, vectors) = (&server, &vectors);
            let body = json!({"model": "model", "input": (["w9 w31", "w10 w11 w12"][index % 2])});
            scope.spawn(move || {
                let answer = server.post("/v1/embeddings", body).json(200);
                assert_close(
                    answer["data"][0]["embedding"][3].as_f64().unwrap(),
                    &vectors[index % 2][3],
                );
            });
        }
    });
    let body = json!({"model": "text-embedding-3-small", "input": ["w9", "w9 w31"], "encoding_format": "base64"});
    let answer = server.post("/v1/embeddings", body).json(200);
    let encoded = answer["data"][1]["embedding"].as_str().unwrap();
    let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded).unwrap();
    assert_close(f32::from_le_bytes(bytes[..4].try_into().unwrap()).into(), &vectors[0][0]);
    let long = server.post("/v1/embeddings", json!({"input": "w9 ".repeat(999)}));
    assert!(long.head.contains("wgformer-warning: a text was cut"), "{long:?}");
    let unknown = server.post("/v1/embeddings", json!({"model": "other", "input": "w9"}));
    assert_eq!(unknown.json(404)["error"]["code"], "model_not_found");

    let body = json!({"query": "w9", "documents": ["w9 w31", {"text": "w10 w11 w12"}], "top_n": 1});
    let results = server.post("/v1/rerank", body).json(200)["results"].take();
    assert_eq!((results.as_array().unwrap().len(), &results[0]["index"]), (1, &ranked[0]["index"]));
    assert_close(results[0]["relevance_score"].as_f64().unwrap(), &ranked[0]["score"]);

    let transcribe = |audio: &[u8]| {
        let part = |name: &str| {
            format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n")
        };
        let start = format!("{}srt\r\n{}", part("response_format"), part("file"));
        let body = [start.as_bytes(), audio, b"\r\n--cut--\r\n"].concat();
        server.send(
            "POST /v1/audio/transcriptions",
            "Content-Type: multipart/form-data; boundary=cut\r\n",
            body,
        )
    };
    assert_eq!(transcribe(&workspace.read("speech/recording.wav")).body, subtitles);
    assert!(
        transcribe(b"no audio").json(400)["error"]["message"]
            .as_str()
            .unwrap()
            .contains("not audio")
    );
}

#[test]
fn a_key_and_an_origin_are_checked() {
    let mut workspace = Workspace::with_fixture("marian");
    let open = Server::start(&workspace, "--model model");
    assert!(open.address.starts_with("127.0.0.1:"));
    open.send("POST /translate", "Origin: https://example.org\r\n", query("w9").to_string())
        .json(403);
    open.send("GET /v1/models", "Host: example.org\r\n", "").json(403);
    let port = open.address.rsplit(':').next().unwrap();
    workspace.fail(2, &format!("serve --model model --port {port}"), &["cannot listen"]);

    workspace.environment.push(("WGFORMER_API_KEY", "secret"));
    let server = Server::start(&workspace, "--model model --allow-origin https://example.org/");
    server.get("/health").json(200);
    server.post("/translate", query("w9")).json(403);
    server.post("/translate", with(query("w9"), "api_key", "secres")).json(403);
    server.post("/translate", with(query("w9"), "api_key", "secret")).json(200);
    assert_eq!(server.get("/v1/models").json(401)["error"]["code"], "invalid_api_key");
    server.get("/metrics").json(401);
    server.send("GET /v1/models", "Authorization: Bearer secret\r\n", "").json(200);
    let preflight = |origin| {
        server.send(
            "OPTIONS /v1/embeddings",
            &format!("Origin: {origin}\r\nAccess-Control-Request-Method: POST\r\n"),
            "",
        )
    };
    assert!(
        preflight("https://example.org")
            .head
            .contains("access-control-allow-origin: https://example.org")
    );
    assert!(!preflight("https://example.com").head.contains("access-control-allow-origin"));
}

#[cfg(unix)]
#[test]
fn a_full_queue_refuses_a_leaving_client_cancels_and_sigterm_finishes_the_rest() {
    let workspace = Workspace::with_fixture("marian");
    let mut server = Server::start(&workspace, "--model model --max-queue 1 --batch-tokens 8");
    let long =
        server.begin("POST /translate", JSON, query(vec!["w9 w10 w11 w12 w13"; 2_000]).to_string());
    server.wait_for_metric("wgformer_requests_in_flight 1");
    let refused = server.post("/translate", query("w9"));
    assert!(refused.status == 429 && refused.head.contains("retry-after"), "{refused:?}");
    server.get("/health").json(200);
    drop(long);
    server.wait_for_metric("route=\"/translate\",status=\"499\"} 1");
    server.wait_for_metric("wgformer_requests_in_flight 0");
    assert!(server.get("/metrics").body.contains("wgformer_output_tokens_total 0"));

    let body = query("w9").to_string();
    let mut slow = server.open("POST /translate", JSON, body.len());
    server.wait_for_metric("wgformer_requests_in_flight 1");
    crate::workspace::send_signal("TERM", &server.process.id().to_string());
    while TcpStream::connect(&server.address).is_ok() {
        std::thread::sleep(Duration::from_millis(10));
    }
    slow.write_all(body.as_bytes()).unwrap();
    assert!(Answer::read(slow).json(200)["translatedText"].is_string());
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}
