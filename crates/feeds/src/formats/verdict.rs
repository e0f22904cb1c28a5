//! The columns in which any table may say that a host is not to be blocked.

use crate::entry::Fault;
use crate::layout::{Field, Kind};
use crate::record::NOTE_SEPARATOR;
use crate::values;

/// Labels that may also name a family.
pub const CLASSES: Field =
    Field(Kind::Labels, &["classification", "category", "threat_type", "threat", "label", "labels", "tag", "tags"]);
#[rustfmt::skip]
pub const VERDICTS: Field = Field(Kind::Labels, &[
    "verdict", "disposition", "reputation", "status", "action", "assessment", "judgement", "judgment", "conclusion",
]);
pub const NOTES: Field =
    Field(Kind::Notes, &["description", "comment", "comments", "note", "notes", "remark", "remarks"]);
pub const BLOCK: Field = Field(Kind::Scalar, &["to_ids", "block", "is_malicious", "malicious"]);
pub const SPARE: Field = Field(Kind::Scalar, &["false_positive", "legitimate", "benign", "allowlisted", "whitelisted"]);

/// Words before a verdict that leave it standing.
const HEDGES: &[&str] = &[
    "likely",
    "probably",
    "probable",
    "possibly",
    "possible",
    "presumed",
    "suspected",
    "confirmed",
    "verified",
    "known",
    "most",
    "very",
];
/// A label need only start with one of these.
const HARMLESS: &[&str] = &["legit", "legitimate", "benign", "harmless", "notmalicious", "nonmalicious", "victim"];
/// These count only as the whole label: `Safe Browsing hit` does not.
const HARMLESS_WORDS: &[&str] = &["clean", "safe", "good", "trusted", "allow", "allowed"];
/// These overrule a finding, and so stand beside `malicious` without contradicting it.
const CORRECTIONS: &[&str] = &["falsepositive", "donotblock", "allowlist", "allowlisted", "whitelist", "whitelisted"];
const CORRECTION_WORDS: &[&str] = &["fp", "revoked"];
/// A label such as `Legitimate-looking login` describes a disguise.
const DISGUISES: &[&str] = &["looking", "lookalike", "fake", "spoof", "impersonation"];
const NOUNS: &[&str] = &["site", "website", "domain", "host", "ip", "url", "service"];
/// More words than any verdict has.
const MAX_WORDS: usize = 6;

/// Whether the lists of labels, or the notes, say that the host is not to be blocked.
pub fn is_harmless(lists: &[&str], notes: &str) -> bool {
    if notes.is_empty() && lists.iter().all(|list| list.is_empty()) {
        return false;
    }
    let (mut is_malicious, mut is_harmless) = (false, false);
    for label in lists.iter().flat_map(|list| list.split([',', ';'])) {
        let gist = gist(label);
        let opens = |openings: &[&str]| openings.iter().any(|opening| gist.starts_with(opening));
        if opens(CORRECTIONS) || CORRECTION_WORDS.contains(&&*gist) {
            return true;
        }
        is_malicious |= opens(&["malicious"]);
        is_harmless |= HARMLESS_WORDS.contains(&&*gist) || opens(HARMLESS) && !values::has_word(label, DISGUISES);
    }
    !is_malicious && (is_harmless || notes.split(NOTE_SEPARATOR).any(is_harmless_note))
}

/// Skips a record whose flags say not to block.
pub fn obey_flags(block: &str, spare: &str) -> Result<(), Fault> {
    let is_spared = values::flag("the column that says to block", block)? == Some(false)
        || values::flag("the column that says not to block", spare)? == Some(true);
    if is_spared { Err(Fault::Skip) } else { Ok(()) }
}

/// Prose counts only if the verdict is all of it, or is a correction that goes on to give its reason.
fn is_harmless_note(note: &str) -> bool {
    let (whole, opening) = (gist(note), gist(note.split([':', ',', ';', '(']).next().unwrap_or(note)));
    let bare = NOUNS.iter().find_map(|noun| whole.strip_suffix(noun)).unwrap_or(&whole);
    [HARMLESS, HARMLESS_WORDS].iter().any(|verdicts| verdicts.contains(&bare))
        || [CORRECTIONS, CORRECTION_WORDS].iter().any(|verdicts| verdicts.contains(&&*opening))
}

/// The letters of the first words, in lower case and without the hedges.
fn gist(text: &str) -> String {
    let words = values::words(text).skip_while(|word| HEDGES.iter().any(|hedge| word.eq_ignore_ascii_case(hedge)));
    words.take(MAX_WORDS).flat_map(str::chars).map(|letter| letter.to_ascii_lowercase()).collect()
}
