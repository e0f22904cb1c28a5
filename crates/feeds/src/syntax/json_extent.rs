//! Finds where one JSON value ends, a chunk at a time.
//!
//! It checks strings and brackets only. The values that we keep are checked in full when they are read, and the rest
//! may be as Python wrote them, `NaN` and all.

use crate::limits::MAX_NESTING;

pub enum Flaw {
    /// What should have been there.
    Expected(&'static str),
    TooDeep,
}

#[derive(Default)]
pub struct Extent {
    /// The closing brackets that are owed, innermost last.
    owed: Vec<u8>,
    is_in_string: bool,
    is_escaped: bool,
}

impl Extent {
    /// Takes the next bytes of a value that starts `depth` levels down. Returns how many of them finish it, if they
    /// do, or the place of a flaw.
    pub fn feed(&mut self, bytes: &[u8], depth: usize) -> Result<Option<usize>, (usize, Flaw)> {
        let mut at = 0;
        while at < bytes.len() {
            if std::mem::take(&mut self.is_escaped) {
                at += 1;
                continue;
            }
            if self.is_in_string {
                let Some(plain) = memchr::memchr3(b'"', b'\\', b'\n', &bytes[at..]) else { break };
                at += plain;
            }
            let byte = bytes[at];
            match (self.is_in_string, byte) {
                (true, b'\\') => self.is_escaped = true,
                (true, b'\n') => return Err((at, Flaw::Expected("a closing quote"))),
                (_, b'"') => self.is_in_string = !self.is_in_string,
                (_, b'[' | b'{') if depth + self.owed.len() >= MAX_NESTING => return Err((at, Flaw::TooDeep)),
                (_, b'[') => self.owed.push(b']'),
                (_, b'{') => self.owed.push(b'}'),
                // A number or a word ends only where something else starts.
                (_, b']' | b'}' | b',' | b' ' | b'\t' | b'\n') if self.owed.is_empty() => return Ok(Some(at)),
                (_, b']' | b'}') if self.owed.pop() != Some(byte) => {
                    return Err((at, Flaw::Expected("the other kind of bracket")));
                }
                _ => {}
            }
            at += 1;
            if matches!(byte, b'"' | b']' | b'}') && !self.is_in_string && self.owed.is_empty() {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }
}
