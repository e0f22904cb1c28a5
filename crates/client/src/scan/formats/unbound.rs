//! Unbound's `log-queries`, `log-replies` and `rpz-log`.
//!
//! ```text
//! TIME unbound[PID:THREAD] info: ADDRESS NAME TYPE CLASS [RCODE SECONDS CACHED SIZE]
//! TIME unbound[PID:THREAD] info: rpz: applied ... ADDRESS@PORT NAME TYPE CLASS
//! ```

use super::{Evidence, Query, client_address};

/// The last two are those of `log-tag-queryreply`.
const TAGS: [&str; 3] = ["] info: ", "] query: ", "] reply: "];

pub(super) fn read(line: &str) -> Option<Query<'_>> {
    let (stamp, message) = TAGS.iter().find_map(|tag| line.split_once(tag))?;
    let (client, name, evidence) = if message.starts_with("rpz: applied ") || message.starts_with("RPZ applied ") {
        let mut words = message.rsplit(' ').skip(2);
        let name = words.next()?;
        (words.next()?.split_once('@')?.0, name, Evidence::Policy)
    } else {
        let mut words = message.split(' ');
        let (client, name, _class) = (words.next()?, words.next()?, words.nth(1)?);
        (client, name, if words.next().is_some() { Evidence::Reply } else { Evidence::Request })
    };
    let client = client_address(client)?;
    name.ends_with('.').then(|| Query { stamp: stamp.into(), client, name: name.into(), evidence })
}
