use anyhow::Result;
use hostintel_model::{FeedType, Label, Locator, Marks, Port, Report, Sighting, SourceKind};
use hostintel_store::{ImportRequest, Listing};

use super::explain::Standing;
use crate::cli::LenientHost;
use crate::output::{note, say};
use crate::progress::Meter;
use crate::settings::Settings;

/// Record a Manual sighting of a host, now
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hostintel add 'hxxps://c2[.]example/gate' --family Vidar --feed-type c2")]
pub struct Args {
    /// A name, an address or a URL, defanged or not; only its host and port are kept
    #[arg(value_parser = LenientHost)]
    host: Locator,
    /// The malware family, in any spelling
    #[arg(long, value_name = "NAME", value_parser = Label::family)]
    family: Option<Label>,
    /// c2, distribution or unknown
    #[arg(long, value_name = "T", default_value = "unknown")]
    feed_type: FeedType,
    /// The port, in place of the URL's
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let mut store = settings.open_store()?;
        let Locator { host, port } = self.host;
        let sighting = Sighting {
            time: store.now(),
            source: SourceKind::Manual,
            feed_type: self.feed_type,
            label: self.family.unwrap_or_default(),
            port: self.port.map_or(port, Port::new),
            sha256: None,
        };
        let mut spool = store.report_spool();
        spool.push(&Report::Seen { host: host.clone(), sighting, marks: Marks::default(), edited: None })?;
        let request = ImportRequest::new("manual".parse()?, format!("add {host}"), Listing::Partial);
        let outcome = store.import(spool, &request, &mut Meter::new().storing())?;
        let standing = Standing::of(&store.view()?, &host)?;
        if !standing.status().is_published() {
            note!("{host} is {} and is not published: {}", standing.status(), standing.reason());
        }
        say!("{host}: {}", outcome.counts)
    }
}
