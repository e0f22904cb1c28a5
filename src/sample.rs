//! The demo's data: made up, dated from today, and only of `.example` names and documentation addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU32;

use anyhow::Result;
use fastrand::Rng;
use hostintel_model::{
    ContextUpdate, DAY_SECONDS, Decision, DnsStatus, FeedType, Host, InfraType, Label, Marks, Patch, Port, Report,
    Review, Sha256, Sighting, SourceKind, Time,
};
use hostintel_store::{ImportRequest, Listing, Store};

/// Requests that show every field of each row type.
pub const TARGETS: [&str; 3] =
    ["/v1/domainintelligence?limit=2", "/v1/diresearch/gate.lumen-sync.example", "/v1/infostealer?limit=2"];

/// The newest host, so the first row of every list. Each kind of source has seen it.
const SHOWCASE: &str = "gate.lumen-sync.example";
const HOSTS: u8 = 240;
const DAYS: u32 = 75;
const WORDS: [&str; 12] =
    ["cdn", "update", "login", "secure", "mail", "api", "static", "files", "portal", "sync", "panel", "invoice"];
/// Labels as providers write them, so that the catalogue has something to do.
const FAMILIES: [&str; 10] = [
    "Lumma Stealer",
    "win.vidar",
    "RedLine Stealer",
    "Stealc",
    "Agent Tesla",
    "win.cobalt_strike",
    "AsyncRAT",
    "XWorm",
    "elf.mirai",
    "Mozi",
];
/// With AS numbers reserved for documentation.
const NETWORKS: [(u32, &str, &str, InfraType); 7] = [
    (64496, "Example Hosting BV", "NL", InfraType::Hosting),
    (64497, "Example Cloud Inc", "US", InfraType::Cloud),
    (64498, "Example Broadband", "BR", InfraType::Isp),
    (64499, "Example Edge Network", "US", InfraType::Cdn),
    (64500, "Example Dynamic Names", "DE", InfraType::DynamicDns),
    (64501, "Example Tunnels Ltd", "GB", InfraType::Tunnel),
    (64502, "Example Pages", "SG", InfraType::SharedPlatform),
];

pub fn load(store: &mut Store) -> Result<()> {
    let (mut rng, now) = (Rng::with_seed(7), store.now());
    let (mut reports, mut contexts) = (store.report_spool(), store.context_spool());
    let showcase: Host = SHOWCASE.parse()?;
    for number in 0..=HOSTS {
        let (host, sightings) = match number {
            0 => (showcase.clone(), showcase_sightings(&mut rng, now)?),
            _ => (host(&mut rng, number)?, sightings(&mut rng, now)?),
        };
        for sighting in sightings {
            reports.push(&Report::Seen { host: host.clone(), sighting, marks: Marks::default(), edited: None })?;
        }
        if number % 5 != 4 {
            contexts.push(&context(&mut rng, host, number, now)?)?;
        }
    }
    let request = ImportRequest::new("sample".parse()?, "the demo's sample data".to_owned(), Listing::Partial);
    store.import(reports, &request, &mut |_| ())?;
    store.import_context(contexts, &request.origin, &mut |_| ())?;
    Ok(store.review(&showcase, Review { decision: Decision::Allow, country: None }, "sample review")?)
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn host(rng: &mut Rng, number: u8) -> Result<Host> {
    Ok(match number % 12 {
        1 | 5 | 9 => IpAddr::V4(Ipv4Addr::new(198, 51, 100, number)).into(),
        7 => IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, number.into())).into(),
        _ => format!("{}.{}-{number}.example", pick(rng, &WORDS), pick(rng, &WORDS)).parse()?,
    })
}

fn sample_hash(rng: &mut Rng) -> Sha256 {
    Sha256(std::array::from_fn(|_| rng.u8(..)))
}

/// What a source of that kind would know.
fn sighting(source: SourceKind, time: Time, family: &str, port: u16, sample: Sha256) -> Result<Sighting> {
    let (feed_type, family, port) = match source {
        SourceKind::Osint => (FeedType::Unknown, "", 0),
        SourceKind::UrlFeed => (FeedType::Distribution, family, port),
        _ => (FeedType::C2, family, port),
    };
    let sha256 = (source == SourceKind::MalwareSample).then_some(sample);
    Ok(Sighting { time, source, feed_type, label: Label::family(family)?, port: Port::new(port), sha256 })
}

fn showcase_sightings(rng: &mut Rng, now: Time) -> Result<Vec<Sighting>> {
    let sample = sample_hash(rng);
    let sources = SourceKind::ALL.into_iter().chain([SourceKind::MalwareSample]);
    let seen =
        |(days, source): (i32, _)| sighting(source, now.plus_days(-days).plus_seconds(-300), FAMILIES[0], 443, sample);
    (0..).zip(sources).map(seen).collect()
}

fn sightings(rng: &mut Rng, now: Time) -> Result<Vec<Sighting>> {
    let (family, port) = (pick(rng, &FAMILIES), pick(rng, &[443, 443, 443, 80, 8080, 4444, 6606]));
    let (usual_source, samples) = (pick(rng, &SourceKind::ALL[..4]), [sample_hash(rng), sample_hash(rng)]);
    let mut age = 600 + i64::from(rng.u32(..DAYS * DAY_SECONDS).min(rng.u32(..DAYS * DAY_SECONDS)));
    let count = pick(rng, &[1, 1, 2, 3, 5, 9]);
    let earlier = |_| {
        let source = if rng.u8(..3) == 0 { pick(rng, &SourceKind::ALL) } else { usual_source };
        let seen = sighting(source, now.plus_seconds(-age), family, port, pick(rng, &samples));
        age += i64::from(rng.u32(..3 * DAY_SECONDS));
        seen
    };
    (0..count).map(earlier).collect()
}

fn context(rng: &mut Rng, host: Host, number: u8, now: Time) -> Result<ContextUpdate> {
    let (asn, organisation, country, infra_type) = NETWORKS[usize::from(number) % NETWORKS.len()];
    let mut update = ContextUpdate {
        asn: NonZeroU32::new(asn).map_or(Patch::Keep, Patch::Set),
        as_org: Patch::Set(organisation.to_owned()),
        country: Patch::Set(country.parse()?),
        infra_type: Patch::Set(infra_type),
        passive_dns_hits: Patch::Set(rng.u64(1..400)),
        blocks: Patch::Set((0..3).map(|days| (now.day().plus(-days), rng.u64(1..40))).collect()),
        ..ContextUpdate::new(host)
    };
    if update.host.address().is_none() {
        let status = if number % 8 == 6 { pick(rng, &DnsStatus::ALL) } else { DnsStatus::Resolving };
        update.dns_status = Patch::Set(status);
        if matches!(status, DnsStatus::Resolving | DnsStatus::Sinkholed) {
            update.resolved_ips = Patch::Set(vec![Ipv4Addr::new(203, 0, 113, rng.u8(1..60)).into()]);
        }
    }
    Ok(update)
}
