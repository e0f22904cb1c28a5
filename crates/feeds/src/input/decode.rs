//! UTF-8, UTF-16 or Windows-1252 with any line ends in; UTF-8 with `\n` out.

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::magic::container;
use super::read_up_to;
use crate::ReadError;

const CHUNK_BYTES: usize = 64 << 10;
const SAMPLE_BYTES: usize = 4 << 10;

pub struct Decoder<'a> {
    input: &'a mut dyn Read,
    charset: Charset,
    raw: Vec<u8>,
    is_input_spent: bool,
    decoded: String,
    /// How much of `decoded` has been read.
    position: usize,
    /// The last byte read was `\r`, so a `\n` is the same line end.
    is_after_return: bool,
}

enum Charset {
    /// The first byte beyond ASCII may come at any point, so each is judged as it comes. What is valid UTF-8 is UTF-8.
    /// Any other byte is Windows-1252, unless the file has shown itself to be UTF-8: then it is damage, and must not
    /// turn one host into another.
    Bytes {
        is_utf8: bool,
    },
    Utf16(encoding_rs::Decoder),
}

impl<'a> Decoder<'a> {
    /// Refuses what is not text.
    pub fn new(input: &'a mut dyn Read) -> Result<Self, ReadError> {
        let mut raw = Vec::new();
        let is_input_spent = read_up_to(input, SAMPLE_BYTES, &mut raw)? < SAMPLE_BYTES;
        if container(&raw)?.is_some() {
            return Err(ReadError::Unsupported { kind: "an archive inside an archive", advice: "unpack it first" });
        }
        let (marked, mark_length) = Encoding::for_bom(&raw).unzip();
        raw.drain(..mark_length.unwrap_or(0));
        let charset = match marked.or_else(|| unmarked_utf16(&raw)) {
            Some(utf16) if utf16 != UTF_8 => Charset::Utf16(utf16.new_decoder_without_bom_handling()),
            other => Charset::Bytes { is_utf8: other.is_some() },
        };
        let mut decoder =
            Self { input, charset, raw, is_input_spent, decoded: String::new(), position: 0, is_after_return: false };
        decoder.decode();
        if is_binary(&decoder.decoded) { Err(ReadError::Binary) } else { Ok(decoder) }
    }

    fn decode(&mut self) {
        self.decoded.clear();
        self.position = 0;
        let whole = match &mut self.charset {
            Charset::Bytes { is_utf8 } => {
                let whole = self.raw.len() - if self.is_input_spent { 0 } else { unfinished_utf8(&self.raw) };
                decode_bytes(&self.raw[..whole], is_utf8, &mut self.decoded);
                whole
            }
            Charset::Utf16(decoder) => {
                self.decoded.reserve(decoder.max_utf8_buffer_length(self.raw.len()).unwrap_or(0));
                decoder.decode_to_string(&self.raw, &mut self.decoded, self.is_input_spent).1
            }
        };
        self.raw.drain(..whole);
    }

    /// Copies decoded text, with each `\r\n` and `\r` as `\n`.
    fn copy_lines(&mut self, buffer: &mut [u8]) -> usize {
        let mut length = 0;
        while length < buffer.len() && self.position < self.decoded.len() {
            let rest = &self.decoded.as_bytes()[self.position..];
            if std::mem::take(&mut self.is_after_return) && rest[0] == b'\n' {
                self.position += 1;
                continue;
            }
            let rest = &rest[..rest.len().min(buffer.len() - length)];
            let line_end = memchr::memchr(b'\r', rest);
            let run = line_end.map_or(rest.len(), |end| end + 1);
            buffer[length..length + run].copy_from_slice(&rest[..run]);
            length += run;
            self.position += run;
            if line_end.is_some() {
                buffer[length - 1] = b'\n';
                self.is_after_return = true;
            }
        }
        length
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.copy_lines(buffer);
            if length > 0 || buffer.is_empty() || self.is_input_spent {
                return Ok(length);
            }
            self.is_input_spent = read_up_to(self.input, CHUNK_BYTES, &mut self.raw)? < CHUNK_BYTES;
            self.decode();
        }
    }
}

/// Mostly ASCII in UTF-16 has a zero in every other byte.
fn unmarked_utf16(sample: &[u8]) -> Option<&'static Encoding> {
    let is_mostly = |zero: usize| {
        sample.chunks_exact(2).filter(|unit| unit[zero] == 0 && unit[1 - zero] != 0).count() > sample.len() / 4
    };
    [(1, UTF_16LE), (0, UTF_16BE)].into_iter().find(|&(zero, _)| is_mostly(zero)).map(|(_, encoding)| encoding)
}

/// One byte in ten of random data is a control character. A text with a stray one is still a text.
fn is_binary(sample: &str) -> bool {
    let controls = sample.bytes().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    controls > 2 && controls > sample.len() / 32
}

/// How many bytes at the end may be the start of a character that the next chunk completes.
fn unfinished_utf8(bytes: &[u8]) -> usize {
    bytes.iter().rev().take(3).position(|&byte| byte >= 0xc0).map_or(0, |after| after + 1)
}

fn decode_bytes(bytes: &[u8], is_utf8: &mut bool, decoded: &mut String) {
    if let Ok(text) = str::from_utf8(bytes) {
        *is_utf8 = *is_utf8 || shows_utf8(text);
        return decoded.push_str(text);
    }
    for chunk in bytes.utf8_chunks() {
        *is_utf8 = *is_utf8 || shows_utf8(chunk.valid());
        decoded.push_str(chunk.valid());
        let encoding = if *is_utf8 { UTF_8 } else { WINDOWS_1252 };
        decoded.push_str(&encoding.decode_without_bom_handling(chunk.invalid()).0);
    }
}

/// A Windows-1252 letter with punctuation after it, as in `É’`, is valid UTF-8 by accident, and shows nothing.
fn shows_utf8(text: &str) -> bool {
    let is_punctuation =
        |byte: &u8| matches!(byte, 0x85 | 0x91..=0x94 | 0x96 | 0x97 | 0x99 | 0xa0 | 0xab | 0xae | 0xb4 | 0xbb);
    let is_accident = |bytes: &[u8]| bytes[0] > 0xc3 && bytes[1..].iter().all(is_punctuation);
    !text.is_ascii() && text.chars().any(|c| !c.is_ascii() && !is_accident(c.encode_utf8(&mut [0; 4]).as_bytes()))
}
