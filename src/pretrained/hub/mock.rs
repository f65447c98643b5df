//! A hub on a loopback port that serves one small model, with any fault that a test asks for.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use serde_json::json;

use super::etag::hexadecimal;
use crate::pretrained::tests::{Files, files, hugging_face};

pub const ID: &str = "owner/model";
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Their names are in lower case.
    pub headers: BTreeMap<String, String>,
}

impl Request {
    pub fn gets(&self, file: &str) -> bool {
        self.method == "GET" && self.path.ends_with(&format!("/{file}"))
    }
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// Only this many bytes of the body are sent.
    pub cut_after: Option<usize>,
    /// Whether the connection then stays open and silent.
    pub stalls: bool,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

type Fault = Box<dyn FnMut(&Request, &mut Response) + Send>;

pub struct State {
    pub commit: String,
    pub files: Files,
    pub requests: Vec<Request>,
    fault: Fault,
}

pub struct MockHub {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

impl MockHub {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State {
            commit: COMMIT.into(),
            files: files(&hugging_face("marian")),
            requests: Vec::new(),
            fault: Box::new(|_, _| {}),
        }));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || serve(&stream, &state));
            }
        });
        Self { endpoint, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// `fault` may change each healthy response.
    pub fn set_fault(&self, fault: impl FnMut(&Request, &mut Response) + Send + 'static) {
        self.state().fault = Box::new(fault);
    }

    pub fn recover(&self) {
        self.set_fault(|_, _| {});
    }

    pub fn downloads_of(&self, file: &str) -> Vec<Request> {
        self.state().requests.iter().filter(|request| request.gets(file)).cloned().collect()
    }
}

/// As on the real hub: SHA-256 for the weights, and Git's object id for the small files.
pub fn etag(name: &str, bytes: &[u8]) -> String {
    let git_object = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
    match name.ends_with(".json") {
        true => hexadecimal(digest(&SHA1_FOR_LEGACY_USE_ONLY, &git_object).as_ref()),
        false => hexadecimal(digest(&SHA256, bytes).as_ref()),
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let first_line = lines.next()?;
    let mut words = first_line.split(' ').map(String::from);
    let headers = lines.map_while(|line| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    });
    let request =
        Request { method: words.next()?, path: words.next()?, headers: headers.collect() };
    let response = {
        let mut state = state.lock().unwrap();
        let mut response = healthy_response(&state, &request);
        (state.fault)(&request, &mut response);
        state.requests.push(request.clone());
        response
    };
    let Response { status, headers, body, cut_after, stalls } = response;
    let mut head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\n", body.len());
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    if !stalls || cut_after.is_some() {
        write!(stream, "{head}Connection: close\r\n\r\n").ok()?;
        let length = if request.method == "GET" { cut_after.unwrap_or(body.len()) } else { 0 };
        stream.write_all(&body[..length.min(body.len())]).ok()?;
    }
    // This read ends when the client gives up.
    stalls.then(|| drop(stream.read(&mut [0])))
}

fn healthy_response(state: &State, request: &Request) -> Response {
    let listing = request.path.strip_prefix(&format!("/api/models/{ID}"));
    if listing.is_some() {
        let files: Vec<_> = state.files.keys().map(|name| json!({"rfilename": name})).collect();
        return Response::new(200, json!({"sha": state.commit, "siblings": files}).to_string());
    }
    let name = request.path.strip_prefix(&format!("/{ID}/resolve/{}/", state.commit));
    let Some((name, bytes)) = name.and_then(|name| state.files.get_key_value(name)) else {
        return Response::new(404, "not found");
    };
    let range = request.headers.get("range");
    let offset =
        range.and_then(|range| range.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok());
    let response = match offset {
        Some(offset) => Response::new(206, &bytes[offset..]),
        None => Response::new(200, &bytes[..]),
    };
    response.with_header("ETag", format!("\"{}\"", etag(name, bytes)))
}
