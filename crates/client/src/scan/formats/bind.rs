//! BIND's `queries` and `rpz` categories.
//!
//! ```text
//! TIME client [@0xID] ADDRESS#PORT [(NAME)]: [view VIEW: ]query: NAME CLASS TYPE FLAGS
//! TIME client [@0xID] ADDRESS#PORT [(NAME)]: [view VIEW: ]rpz TRIGGER POLICY rewrite NAME/TYPE/CLASS via OWNER
//! ```

use super::{Evidence, Query, client_address};

pub(super) fn read(line: &str) -> Option<Query<'_>> {
    // The machine's own name, in a syslog prefix, may end in the same word.
    line.match_indices("client ")
        .take(3)
        .find_map(|(place, word)| read_message(&line[..place], &line[place + word.len()..]))
}

fn read_message<'a>(stamp: &'a str, message: &'a str) -> Option<Query<'a>> {
    // A space in a name is written `\032`, so no name can pass for one of the words looked for here.
    let mut words = message.split(' ').skip_while(|word| word.starts_with('@'));
    let client = client_address(words.next()?.split_once('#')?.0)?;
    let (name, evidence) = match words.find(|word| matches!(*word, "query:" | "rewrite"))? {
        "query:" => (words.next()?, Evidence::Request),
        _ => {
            let question = words.next()?;
            (question.rsplitn(3, '/').nth(2).unwrap_or(question), Evidence::Policy)
        }
    };
    // With nothing after it, the name may have been cut.
    words.next()?;
    Some(Query { stamp: stamp.into(), client, name: name.into(), evidence })
}
