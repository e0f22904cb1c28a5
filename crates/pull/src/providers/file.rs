//! One document at one URL, fetched only if it has changed.

use hostintel_model::DAY_SECONDS;
use serde::{Deserialize, Serialize};

use crate::reply::Validators;
use crate::{Batch, Client, Documents, Place, PullError, Round};

/// Undated entries are sighted again only when they are read, so even an unchanged list is read this often.
const REREAD_SECONDS: u32 = DAY_SECONDS;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Bookmark {
    validators: Validators,
    read_at: u32,
}

pub(super) fn fetch(client: &mut Client, round: &Round, mut documents: Documents) -> Result<Batch, PullError> {
    let mut bookmark = round.place.read();
    let is_whole = download(client, round, &mut bookmark, &mut documents)?;
    Ok(Batch { is_whole, ..Batch::new(documents, Place::new(Some(round.options.now), &bookmark)) })
}

/// Adds the source's document, unless it is unchanged. Returns whether it did.
pub(super) fn download(
    client: &mut Client,
    round: &Round,
    bookmark: &mut Bookmark,
    documents: &mut Documents,
) -> Result<bool, PullError> {
    let now = round.options.now;
    if round.rewind.is_some() || now.unix().abs_diff(bookmark.read_at) >= REREAD_SECONDS {
        bookmark.validators = Validators::default();
    }
    let Some(reply) = client.get_if_changed(client.url.clone(), &mut bookmark.validators, now)? else {
        return Ok(false);
    };
    let document = documents.download("the download", |output| reply.save(output))?;
    documents.refuse_prose(&document, round.options)?;
    documents.keep(document);
    bookmark.read_at = now.unix();
    Ok(true)
}
