//! A MISP feed: a manifest, and beside it one file for each event.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hostintel_feeds::{ReadError, read_manifest};
use serde::{Deserialize, Serialize};

use super::beneath;
use super::retries::Retries;
use crate::reply::{Reply, Validators};
use crate::{Batch, Client, Documents, Place, PullError, Round};

const MANIFEST: &str = "manifest.json";
/// A large feed is stored as it comes, so that a restart does not begin it again.
const EVENTS_IN_A_ROUND: usize = 1000;

/// When each event last changed, by UUID.
type Events = BTreeMap<String, u32>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Bookmark {
    /// Of the manifest. Kept only while nothing that it lists is outstanding.
    validators: Validators,
    fetched: Events,
    retries: Retries,
    /// Something changed since all events were last read together.
    is_whole_read_owed: bool,
}

struct Fetcher<'a> {
    client: &'a mut Client,
    round: &'a Round<'a>,
    documents: Documents,
    bookmark: Bookmark,
    listed: Events,
}

pub(super) fn fetch(client: &mut Client, round: &Round, mut documents: Documents) -> Result<Batch, PullError> {
    let now = round.options.now;
    let mut bookmark: Bookmark = if round.rewind.is_some() { Bookmark::default() } else { round.place.read() };
    let manifest = beneath(&client.url, &format!("/{MANIFEST}"), MANIFEST);
    let Some(reply) = client.get_if_changed(manifest, &mut bookmark.validators, now)? else {
        return Ok(Batch::new(documents, Place::new(Some(now), &bookmark)));
    };
    let listed = read_events(reply, &mut documents)?;
    bookmark.is_whole_read_owed |= listed != bookmark.fetched || round.rewind.is_some();
    bookmark.fetched.retain(|uuid, timestamp| listed.get(uuid) == Some(timestamp));
    bookmark.retries.retain(|uuid| listed.contains_key(uuid));

    let mut fetcher = Fetcher { client, round, documents, bookmark, listed };
    let outcome = fetcher.fetch_events();
    let Fetcher { documents, mut bookmark, listed, .. } = fetcher;
    let is_whole = round.complete && bookmark.is_whole_read_owed && documents.list().len() == listed.len();
    bookmark.is_whole_read_owed &= round.complete && !is_whole;
    if bookmark.fetched != listed || bookmark.is_whole_read_owed {
        bookmark.validators = Validators::default();
    }
    let has_more = matches!(outcome, Ok(true));
    let caught_up_to = if matches!(outcome, Ok(false)) { Some(now) } else { round.place.caught_up_to };
    Ok(Batch {
        is_whole,
        has_more,
        left_out: bookmark.retries.describe("event"),
        interruption: outcome.err(),
        ..Batch::new(documents, Place::new(caught_up_to, &bookmark))
    })
}

fn read_events(manifest: Reply, documents: &mut Documents) -> Result<Events, PullError> {
    let manifest = documents.download(MANIFEST, |output| manifest.save(output))?;
    let mut entries = Err(ReadError::Empty);
    documents.unpack(&manifest, &mut |_, content| entries = read_manifest(content))?;
    Ok(entries?.into_iter().map(|entry| (entry.uuid, entry.timestamp.unix())).collect())
}

impl Fetcher<'_> {
    /// Returns whether changed events remain for another round.
    fn fetch_events(&mut self) -> Result<bool, PullError> {
        let Bookmark { fetched, retries, .. } = &self.bookmark;
        let (unchanged, due): (Vec<String>, _) = (fetched.keys().cloned().collect(), retries.due(self.round));
        let is_new = |uuid: &&String| !fetched.contains_key(*uuid) && !retries.has(uuid);
        let mut changed: Vec<String> = self.listed.keys().filter(is_new).cloned().collect();
        changed.sort_by_key(|uuid| Reverse(self.listed.get(uuid)));
        let most = if self.round.complete { usize::MAX } else { EVENTS_IN_A_ROUND };
        changed.iter().take(most).try_for_each(|uuid| self.fetch_event(uuid))?;
        if changed.len() > most {
            return Ok(true);
        }
        for uuid in &due {
            if !self.bookmark.retries.is_discouraged() {
                self.fetch_event(uuid)?;
            }
        }
        // A feed shows a withdrawal only as absence, and a host is absent only if no event at all names it.
        if self.round.complete && self.bookmark.is_whole_read_owed {
            for uuid in &unchanged {
                if self.bookmark.retries.is_empty() {
                    self.fetch_event(uuid)?;
                }
            }
        }
        Ok(false)
    }

    fn fetch_event(&mut self, uuid: &str) -> Result<(), PullError> {
        let options = self.round.options;
        let url = beneath(&self.client.url, &format!("/{MANIFEST}"), &format!("{uuid}.json"));
        let outcome = self.client.get(url, options.now).and_then(|reply| {
            let event = self.documents.download(&format!("event {uuid}"), |output| reply.save(output))?;
            self.documents.keep_if_sound(event, options)
        });
        self.bookmark.fetched.remove(uuid);
        if self.bookmark.retries.record(uuid, outcome, self.client, options.now)? {
            self.bookmark.fetched.extend(self.listed.get(uuid).map(|&timestamp| (uuid.to_owned(), timestamp)));
        }
        Ok(())
    }
}
