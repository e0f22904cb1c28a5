//! One module for each format. Each maps a provider's words to entries, and leaves every shared rule to the driver.

pub mod abuse_ch;
pub mod adblock;
mod cape;
mod exceptions;
mod feodo;
pub mod hosts;
pub mod list;
mod list_lines;
pub mod maltrail;
mod misp;
pub mod misp_feed;
pub mod native;
mod sandbox;
mod sslbl;
mod stix;
mod stix_pattern;
mod threatfox;
mod triage;
mod urlhaus;
pub mod vendor_csv;
mod verdict;

use crate::driver::Driver;
use crate::layout::Layout;
use crate::syntax::Json;
use crate::{Format, ReadError};

/// The flat formats, the most particular first.
pub const LAYOUTS: [&Layout; 6] =
    [&threatfox::LAYOUT, &urlhaus::LAYOUT, &native::LAYOUT, &feodo::LAYOUT, &sslbl::LAYOUT, &vendor_csv::LAYOUT];

pub type ReadDocument = fn(&mut Json, &mut Driver) -> Result<(), ReadError>;

/// `None` for a format that is never JSON.
pub fn document_reader(format: Format) -> Option<ReadDocument> {
    Some(match format {
        Format::Native => |json, driver| read_flat(json, driver, &native::LAYOUT),
        Format::Feodo => |json, driver| read_flat(json, driver, &feodo::LAYOUT),
        Format::ThreatFox => threatfox::read_document,
        Format::Urlhaus => urlhaus::read_document,
        Format::Triage => triage::read_document,
        Format::Cape => cape::read_document,
        Format::Misp => misp::read_document,
        Format::Stix => stix::read_document,
        Format::Sslbl | Format::Csv | Format::Maltrail | Format::List | Format::Hosts | Format::Adblock => return None,
    })
}

fn read_flat(json: &mut Json, driver: &mut Driver, layout: &'static Layout) -> Result<(), ReadError> {
    json.for_each_root_record(layout.fields, |record| driver.record(layout, record))
}
