//! Errors in the configuration file, made fit to show.

/// Serde quotes what it did not expect. A misspelt name is worth showing; anything else may be a secret.
pub fn without_values(message: &str) -> String {
    for (opening, quote) in [("string ", '"'), ("unknown variant ", '`'), ("unknown field ", '`')] {
        let Some((before, rest)) = message.split_once(&format!("{opening}{quote}")) else { continue };
        let (value, after) = rest.rsplit_once(&format!("{quote}, expected")).unwrap_or((rest, ""));
        let value = value.trim_end_matches("`, there are no fields");
        if quote == '"' || !value.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter)) {
            let expected = if after.is_empty() { "" } else { ", expected" };
            return format!("{before}{}{expected}{after}", opening.trim_end());
        }
    }
    message.to_owned()
}
