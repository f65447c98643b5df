//! Decodes a file's audio track packet by packet, mixes its channels, and keeps count of damage.

use std::io;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use symphonia::core::codecs::audio::{AudioDecoder, well_known as codecs};
use symphonia::core::errors::Error as MediaError;
use symphonia::core::formats::{FormatReader, Track, TrackType, well_known as formats};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::default::{get_codecs, get_probe};

use super::source::unreadable;
use crate::error::{Error, ErrorKind, Result, note};

const SAMPLE_RATES: RangeInclusive<u32> = 1_000..=1_000_000;
/// A track may be this much shorter than its header says, since codecs pad their ends.
const TOLERANCE_SECONDS: f64 = 0.1;
/// A program that writes WAV to a pipe cannot know the length, and claims about 2 or 4 GiB.
const PLACEHOLDER_WAV_BYTES: [u64; 2] = [1 << 31, 1 << 32];
const CONVERT: &str = "convert it to FLAC or WAV, for example with ffmpeg";

/// The mean of the channels of one packet.
pub(super) struct Block {
    pub samples: Vec<f32>,
    pub rate: usize,
}

pub(super) struct Decoder {
    name: PathBuf,
    format: Box<dyn FormatReader>,
    track_id: u32,
    codec: Box<dyn AudioDecoder>,
    /// The length that the header gives, if that can be trusted.
    stated_seconds: Option<f64>,
    decoded_seconds: f64,
    /// The length and the rate of the last good packet, which a damaged one is assumed to share.
    last_packet: Option<(usize, usize)>,
    damaged_packets: usize,
    /// Whether the container broke off before its end.
    broke_off: bool,
}

impl Decoder {
    pub fn new(name: &Path, source: Box<dyn MediaSource>) -> Result<Self> {
        let bytes = source.byte_len().unwrap_or(u64::MAX);
        if bytes == 0 {
            return Err(Error::in_file(name, "it is empty"));
        }
        catch_panic(name, || {
            let stream = MediaSourceStream::new(source, Default::default());
            let format = get_probe()
                .probe(&Default::default(), stream, Default::default(), Default::default())
                .map_err(|error| header_error(name, error))?;
            let (track, codec) = open_track(name, &*format)?;
            Ok(Self {
                name: name.into(),
                track_id: track.id,
                stated_seconds: stated_seconds(&*format, track, bytes),
                format,
                codec,
                decoded_seconds: 0.0,
                last_packet: None,
                damaged_packets: 0,
                broke_off: false,
            })
        })
    }

    /// Returns `None` at the end, or where the file breaks off.
    pub fn next_block(&mut self) -> Result<Option<Block>> {
        let block = catch_panic(&self.name.clone(), || self.decode_packet())?;
        if let Some(Block { samples, rate }) = &block {
            self.decoded_seconds += samples.len() as f64 / *rate as f64;
        }
        Ok(block)
    }

    fn decode_packet(&mut self) -> Result<Option<Block>> {
        loop {
            let mut packet = match self.format.next_packet() {
                Ok(Some(packet)) if packet.track_id == self.track_id => packet,
                Ok(Some(_)) => continue,
                Ok(None) => return Ok(None),
                // Ogg files may be chained, one after another.
                Err(MediaError::ResetRequired) => {
                    let (track, codec) = open_track(&self.name, &*self.format)?;
                    self.track_id = track.id;
                    self.codec = codec;
                    continue;
                }
                Err(MediaError::IoError(error)) if error.raw_os_error().is_some() => {
                    return Err(unreadable(&self.name, error));
                }
                Err(error) => {
                    log::debug!("{}: {error}", self.name.display());
                    self.broke_off = true;
                    return Ok(None);
                }
            };
            // The reader trims all that follows an MP3 file's stated length. That may be a mere
            // estimate, or the length of the first of several joined files.
            if self.format.format_info().format == formats::FORMAT_ID_MP3 {
                packet.trim_end = Default::default();
            }
            match self.codec.decode(&packet) {
                Ok(decoded) if decoded.is_empty() => {}
                Ok(decoded) => {
                    let rate = checked_rate(&self.name, decoded.spec().rate())?;
                    let channels = decoded.num_planes().max(1);
                    let mut interleaved = Vec::<f32>::new();
                    decoded.copy_to_vec_interleaved(&mut interleaved);
                    let mean = |frame: &[f32]| frame.iter().sum::<f32>() / channels as f32;
                    let samples: Vec<_> = interleaved.chunks(channels).map(mean).collect();
                    self.last_packet = Some((samples.len(), rate));
                    return Ok(Some(Block { samples, rate }));
                }
                Err(error @ MediaError::Unsupported(_)) if self.last_packet.is_none() => {
                    return Err(undecodable(&self.name, error));
                }
                // Silence takes its place, so that later times stay right.
                Err(_) => {
                    self.damaged_packets += 1;
                    if let Some((length, rate)) = self.last_packet {
                        return Ok(Some(Block { samples: vec![0.0; length], rate }));
                    }
                }
            }
        }
    }

    /// After the last block, refuses the file or logs what was left out of it.
    pub fn report(&self, allows_truncated: bool) -> Result<()> {
        let Self { name, decoded_seconds: seconds, damaged_packets, .. } = self;
        let shortfall = self.shortfall();
        if self.last_packet.is_none() {
            let problem = match shortfall {
                _ if *damaged_packets > 0 => {
                    "it is damaged or not audio: none of it can be decoded"
                }
                Some(_) => "it is cut short before its first sample",
                None => "it has a header, but no samples",
            };
            return Err(Error::in_file(name, problem));
        }
        if let Some(shortfall) = shortfall {
            let problem = format!("it is cut short or damaged: {shortfall}");
            if !allows_truncated {
                let advice = "set `allow_truncated` to transcribe what there is";
                return Err(Error::in_file(name, format!("{problem}; {advice}")));
            }
            log::warn!("{}: {problem}", name.display());
        }
        if *damaged_packets > 0 {
            log::warn!(
                "{}: {damaged_packets} of the packets in its {seconds:.1} s are damaged, and count \
                 as silence",
                name.display()
            );
        }
        let is_audio = |track: &&Track| track.track_type() == Some(TrackType::Audio);
        let tracks = self.format.tracks().iter().filter(is_audio).count();
        if tracks > 1 {
            note!(
                "{}: it has {tracks} audio tracks, and only the main one is read",
                name.display()
            );
        }
        Ok(())
    }

    /// How it shows that a part of the recording is missing, if one is.
    fn shortfall(&self) -> Option<String> {
        let seconds = self.decoded_seconds;
        // These formats have no mark at their end, so their readers may run into it.
        let is_open_ended = [formats::FORMAT_ID_WAVE, formats::FORMAT_ID_MP3]
            .contains(&self.format.format_info().format);
        match self.stated_seconds {
            Some(stated) if seconds + TOLERANCE_SECONDS < stated => {
                Some(format!("it has {seconds:.1} s of the {stated:.1} s that its header promises"))
            }
            _ if self.broke_off && !is_open_ended => {
                Some(format!("it breaks off at {seconds:.1} s"))
            }
            _ => None,
        }
    }
}

/// `symphonia` panics on some malformed files, and one of them must not end a whole batch.
fn catch_panic<T>(name: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::in_file(name, "it is damaged, and cannot be decoded")))
}

fn open_track<'a>(
    name: &Path,
    format: &'a dyn FormatReader,
) -> Result<(&'a Track, Box<dyn AudioDecoder>)> {
    let track = format.default_track(TrackType::Audio);
    let parameters = track.and_then(|track| track.codec_params.as_ref()?.audio());
    let (Some(track), Some(parameters)) = (track, parameters) else {
        return Err(Error::in_file(name, "it has no audio track in a known codec"));
    };
    if let Some(rate) = parameters.sample_rate {
        checked_rate(name, rate)?;
    }
    let missing_codec = match parameters.codec {
        codecs::CODEC_ID_OPUS => Some("Opus"),
        codecs::CODEC_ID_AC3 | codecs::CODEC_ID_EAC3 => Some("Dolby Digital"),
        codecs::CODEC_ID_MP1 | codecs::CODEC_ID_MP2 => Some("MPEG layer 1 or 2"),
        _ => None,
    };
    if let Some(codec) = missing_codec {
        let problem = format!("its codec is {codec}, which wgformer does not decode; {CONVERT}");
        return Err(Error::file(ErrorKind::Unsupported, name, problem));
    }
    let codec = get_codecs().make_audio_decoder(parameters, &Default::default());
    Ok((track, codec.map_err(|error| undecodable(name, error))?))
}

fn stated_seconds(format: &dyn FormatReader, track: &Track, file_bytes: u64) -> Option<f64> {
    let is_reliable = match format.format_info().format {
        // Without an encoder's header, which also gives the delay, the length is an estimate.
        formats::FORMAT_ID_MP3 => track.delay.is_some(),
        formats::FORMAT_ID_ADTS => false,
        formats::FORMAT_ID_WAVE => !has_placeholder_length(track, file_bytes).unwrap_or(false),
        _ => true,
    };
    let time = track.time_base?.calc_duration(track.duration?)?;
    is_reliable.then(|| time.as_secs_f64())
}

fn has_placeholder_length(track: &Track, file_bytes: u64) -> Option<bool> {
    let parameters = track.codec_params.as_ref()?.audio()?;
    let frame_bits =
        parameters.channels.as_ref()?.count() as u64 * u64::from(parameters.bits_per_sample?);
    let bytes = track.num_frames?.saturating_mul(frame_bits) / 8;
    let is_near = |placeholder: u64| bytes.abs_diff(placeholder) < 1 << 17;
    Some(bytes > file_bytes && PLACEHOLDER_WAV_BYTES.into_iter().any(is_near))
}

fn checked_rate(name: &Path, rate: u32) -> Result<usize> {
    if SAMPLE_RATES.contains(&rate) {
        return Ok(rate as usize);
    }
    let (low, high) = SAMPLE_RATES.into_inner();
    Err(Error::in_file(
        name,
        format!("its sample rate is {rate}, but must be from {low} to {high}"),
    ))
}

fn header_error(name: &Path, error: MediaError) -> Error {
    let problem = match error {
        MediaError::IoError(error) if error.raw_os_error().is_some() => {
            return unreadable(name, error);
        }
        MediaError::IoError(ref error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            "it is cut short within its header, or is not audio".into()
        }
        MediaError::Unsupported(what) if what.contains("probe") => {
            "it is not audio in a format that wgformer reads: WAV, AIFF, FLAC, MP3, Ogg or M4A"
                .into()
        }
        // An M4A file's index usually comes last.
        MediaError::Unsupported(what) | MediaError::DecodeError(what) if what.contains("moov") => {
            "it is cut short: the index at its end is missing".into()
        }
        MediaError::Unsupported(_) => return undecodable(name, error),
        _ => format!("it is cut short, damaged or not audio ({error})"),
    };
    Error::in_file(name, problem).caused_by(error)
}

fn undecodable(name: &Path, error: MediaError) -> Error {
    let problem = format!("its audio cannot be decoded ({error}); {CONVERT}");
    Error::file(ErrorKind::Unsupported, name, problem).caused_by(error)
}
