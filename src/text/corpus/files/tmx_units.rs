//! Walks a TMX file's translation units: `<tu>`, with a `<tuv>` and its `<seg>` for each language.

use std::io::{BufRead, Read, Take};

use encoding_rs::{Encoding, UTF_8};
use quick_xml::Reader;
use quick_xml::errors::IllFormedError;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};

use super::file::CorpusFile;
use super::names::quoted;
use super::tmx_codes::{CODE_ELEMENTS, is_break_markup, is_break_type};
use crate::error::Result;
use crate::text::language;
use crate::text::lines::{MAX_LINE_BYTES, NOT_TEXT, decode, is_text};

const MAX_DEPTH: usize = 64;
const BARE_AMPERSAND: &str = "it has a bare `&`, which XML does not allow; write it as `&amp;`";

#[derive(Default)]
pub(super) struct Unit {
    pub line: usize,
    /// Each language's tag, with its text.
    pub variants: Vec<(String, String)>,
    /// The number of inline codes that were left out.
    pub codes: usize,
    /// Whether a `<tuv>` has text outside any `<seg>`.
    pub has_loose_text: bool,
    /// The markup in the inline code that is open.
    markup: String,
    /// Whether a code for a break or a tab has come since the last text.
    needs_space: bool,
}

impl Unit {
    fn push_text(&mut self, parent: Element, piece: &str) {
        match (parent, self.variants.last_mut()) {
            (Element::Segment, Some((_, text))) if !piece.is_empty() => {
                let has_space =
                    text.ends_with(char::is_whitespace) || piece.starts_with(char::is_whitespace);
                if std::mem::take(&mut self.needs_space) && !has_space {
                    text.push(' ');
                }
                text.push_str(piece);
            }
            (Element::Code, _) => self.markup.push_str(piece),
            (Element::Variant, _) => self.has_loose_text |= !piece.trim().is_empty(),
            _ => {}
        }
    }

    /// Handles the start of an element inside a `<seg>`.
    fn open_inline(&mut self, start: &BytesStart, name: &str) -> Element {
        let kind = start.try_get_attribute("type").ok().flatten();
        self.needs_space |=
            is_break_type(name) || kind.is_some_and(|kind| is_break_type(&kind.value));
        if !CODE_ELEMENTS.contains(&name) {
            return Element::Segment;
        }
        self.codes += 1;
        self.markup.clear();
        Element::Code
    }
}

pub(super) struct Units<'a> {
    file: &'a CorpusFile,
    reader: Reader<Take<Box<dyn BufRead + Send>>>,
    is_converted: bool,
    buffer: Vec<u8>,
    line: usize,
    /// The elements that are open.
    open_elements: Vec<Element>,
    /// The header's `srclang`, once it has been passed.
    pub source_language: Option<String>,
}

/// What an open XML element is to this reader.
#[derive(Clone, Copy, PartialEq)]
enum Element {
    /// Any element that is not in a `<tu>`.
    Outside,
    Unit,
    Variant,
    Segment,
    /// An inline code such as `<ph>`.
    Code,
    /// A note or a property within a unit, or an element within a code, and all inside those.
    Ignored,
}

impl<'a> Units<'a> {
    pub fn open(file: &'a CorpusFile) -> Result<Self> {
        let decoded = decode(file.bytes(), declared_encoding(file)?);
        let (text, is_converted) = decoded.map_err(|error| file.io_error(error))?;
        let mut reader = Reader::from_reader(text.take(0));
        reader.config_mut().expand_empty_elements = true;
        let (buffer, open_elements) = Default::default();
        Ok(Self {
            file,
            reader,
            is_converted,
            buffer,
            line: 1,
            open_elements,
            source_language: None,
        })
    }

    pub fn advance(&mut self) -> Result<Option<Unit>> {
        let mut unit = Unit::default();
        loop {
            let parent = self.open_elements.last().copied().unwrap_or(Element::Outside);
            let line = self.line;
            let refuse = |problem: &str| self.file.error_at(line, problem);
            // The size limit applies to each whole unit, and to each XML event between units.
            if parent == Element::Outside {
                self.reader.get_mut().set_limit(MAX_LINE_BYTES as u64);
            }
            self.buffer.clear();
            let event = self.reader.read_event_into(&mut self.buffer);
            if self.reader.get_ref().limit() == 0 {
                return Err(refuse("a unit, or a piece of XML, is over the limit of 1 MiB"));
            }
            let event = event.map_err(|error| refuse(&explain(&error)).caused_by(error))?;
            if !is_text(&event, self.is_converted) {
                return Err(refuse(NOT_TEXT));
            }
            self.line += event.bytes().filter(|&byte| byte == b'\n').count();
            match event {
                Event::Start(_) if self.open_elements.len() == MAX_DEPTH => {
                    return Err(refuse(&format!(
                        "it is nested past the limit of {MAX_DEPTH} levels"
                    )));
                }
                Event::Start(start) => {
                    self.open_elements.push(match (parent, start.local_name().as_ref()) {
                        (_, name) if self.open_elements.is_empty() && name != "tmx" => {
                            return Err(refuse(&format!(
                                "this is not TMX: it starts with {}",
                                quoted([name])
                            )));
                        }
                        (Element::Outside, "header") => {
                            self.source_language = language(&start, "srclang");
                            Element::Outside
                        }
                        (Element::Outside, "tu") => {
                            unit.line = line;
                            Element::Unit
                        }
                        (Element::Outside, _) => Element::Outside,
                        (Element::Unit, "tuv") => {
                            // TMX 1.1 and 1.2 have `lang`.
                            let tag =
                                language(&start, "xml:lang").or_else(|| language(&start, "lang"));
                            tag.map_or(Element::Ignored, |tag| {
                                unit.variants.push((tag, String::new()));
                                Element::Variant
                            })
                        }
                        (Element::Variant, "seg") => Element::Segment,
                        (Element::Segment, name) => unit.open_inline(&start, name),
                        _ => Element::Ignored,
                    })
                }
                Event::End(_) => match self.open_elements.pop() {
                    Some(Element::Unit) => return Ok(Some(unit)),
                    Some(Element::Code) => unit.needs_space |= is_break_markup(&unit.markup),
                    _ => {}
                },
                Event::Text(piece) => unit.push_text(parent, &piece.xml10_content()),
                Event::CData(piece) => unit.push_text(parent, &piece.xml10_content()),
                Event::GeneralRef(name) => match character(&name) {
                    Ok(character) => unit.push_text(parent, character.encode_utf8(&mut [0; 4])),
                    Err(problem) if parent == Element::Segment => return Err(refuse(&problem)),
                    // Outside the text, an unknown entity does no harm.
                    Err(_) => unit.push_text(parent, &format!("&{};", &*name)),
                },
                Event::Eof if self.open_elements.is_empty() => return Ok(None),
                Event::Eof => {
                    return Err(refuse("the file ends before `</tmx>`; it was cut short"));
                }
                _ => {}
            }
        }
    }
}

/// `None` for UTF-8. A declaration of UTF-16 is ignored: real UTF-16 has a byte-order mark.
fn declared_encoding(file: &CorpusFile) -> Result<Option<&'static Encoding>> {
    let head = file.head()?;
    let Ok(Event::Decl(declaration)) = Reader::from_str(head.trim_start()).read_event() else {
        return Ok(None);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(None) };
    let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        file.error(format!("its encoding {} is unknown; save it as UTF-8", quoted([&label])))
    })?;
    Ok(Some(encoding.output_encoding()).filter(|&encoding| encoding != UTF_8))
}

fn language(element: &BytesStart, attribute: &str) -> Option<String> {
    let tag = language::normalize(&element.try_get_attribute(attribute).ok()??.value);
    Some(tag).filter(|tag| !tag.is_empty())
}

/// Entities that the file defines are never expanded, so none can grow or reach another file.
fn character(reference: &BytesRef) -> std::result::Result<char, String> {
    // In `R & D; more`, the parser takes ` D` for the name of an entity.
    if reference.is_empty() || reference.contains(|each: char| each.is_whitespace() || each == '=')
    {
        return Err(BARE_AMPERSAND.into());
    }
    let by_number = reference.resolve_char_ref().map_err(|error| explain(&error))?;
    by_number.or_else(|| resolve_xml_entity(reference)?.chars().next()).ok_or_else(|| {
        let name = quoted([&**reference]);
        format!(
            "the entity {name} is not expanded: the limit is XML's own five; write out its text"
        )
    })
}

fn explain(error: &quick_xml::Error) -> String {
    match error {
        quick_xml::Error::Encoding(_) => NOT_TEXT.into(),
        quick_xml::Error::IllFormed(IllFormedError::UnclosedReference) => BARE_AMPERSAND.into(),
        quick_xml::Error::Io(error) => error.to_string(),
        // The message may quote a name of any length.
        _ => format!("this is not well-formed XML: {:.200}", error.to_string()),
    }
}
