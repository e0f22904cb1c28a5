//! A host's context, packed into a few words of its record.
//!
//! In order: the DNS status, infrastructure type and country in one word; the ASN; the organisation's number; two words
//! of passive DNS hits; how many IPv4 and IPv6 addresses follow; those; and three words for each day's blocks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::Arc;

use hostintel_model::{Context, Country, Day, DnsStatus, InfraType, recent_blocks};

use crate::names::NameIndex;
use crate::shared_vec::SharedVec;

const HEADER_WORDS: usize = 7;

/// What is known of a host besides its sightings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowContext<'a> {
    pub dns_status: Option<DnsStatus>,
    pub asn: Option<NonZeroU32>,
    pub as_org: Option<&'a str>,
    pub country: Option<Country>,
    pub infra_type: Option<InfraType>,
    pub passive_dns_hits: u64,
    ipv4: &'a [u32],
    ipv6: &'a [[u32; 4]],
    blocks: &'a [[u32; 3]],
}

/// Interned names of networks. Numbers start at 1 and are never reused.
#[derive(Debug, Clone, Default)]
pub(crate) struct Organisations {
    names: SharedVec<Arc<str>>,
    index: NameIndex,
}

impl Organisations {
    fn number(&mut self, name: &Arc<str>) -> u32 {
        let place = self.index.find(name, |place| self.names[place as usize] == *name).unwrap_or_else(|| {
            let place = self.names.len() as u32;
            self.index.insert(name, place);
            self.names.push(name.clone());
            place
        });
        place + 1
    }

    fn name(&self, number: u32) -> Option<&str> {
        Some(&self.names[number.checked_sub(1)? as usize])
    }
}

/// Appends nothing for an empty context.
pub(crate) fn pack(context: &Context, organisations: &mut Organisations, words: &mut Vec<u32>) {
    if *context == Context::default() {
        return;
    }
    let [first, second] = context.country.map_or([0; 2], Country::letters);
    let kinds = [context.dns_status.map_or(0, DnsStatus::code), context.infra_type.map_or(0, InfraType::code)];
    let ipv4 = context.resolved_ips.iter().filter(|address| address.is_ipv4()).count();
    let [hits_low, hits_high] = halves(context.passive_dns_hits);
    let header: [u32; HEADER_WORDS] = [
        u32::from_le_bytes([kinds[0], kinds[1], first, second]),
        context.asn.map_or(0, NonZeroU32::get),
        context.as_org.as_ref().map_or(0, |name| organisations.number(name)),
        hits_low,
        hits_high,
        ipv4 as u32,
        (context.resolved_ips.len() - ipv4) as u32,
    ];
    words.extend(header);
    for address in &context.resolved_ips {
        match address {
            IpAddr::V4(address) => words.push(address.to_bits()),
            IpAddr::V6(address) => words.extend(bytemuck::cast::<_, [u32; 4]>(address.octets())),
        }
    }
    for &(day, count) in &context.blocks {
        words.push(day.number().into());
        words.extend(halves(count));
    }
}

fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

fn whole(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl<'a> RowContext<'a> {
    #[inline]
    pub(crate) fn unpack(words: &'a [u32], organisations: &'a Organisations) -> Self {
        let Some((&header, lists)) = words.split_first_chunk::<HEADER_WORDS>() else { return Self::default() };
        let [kinds, asn, organisation, hits_low, hits_high, ipv4, ipv6] = header;
        let [dns_status, infra_type, letters @ ..] = kinds.to_le_bytes();
        let (ipv4, lists) = lists.split_at(ipv4 as usize);
        let (ipv6, blocks) = lists.split_at(ipv6 as usize * 4);
        Self {
            dns_status: DnsStatus::from_code(dns_status),
            asn: NonZeroU32::new(asn),
            as_org: organisations.name(organisation),
            country: Country::from_letters(letters),
            infra_type: InfraType::from_code(infra_type),
            passive_dns_hits: whole(hits_low, hits_high),
            ipv4,
            ipv6: ipv6.as_chunks().0,
            blocks: blocks.as_chunks().0,
        }
    }

    /// In numeric order, IPv4 first.
    pub fn resolved_ips(&self) -> impl Iterator<Item = IpAddr> + use<'a> {
        let ipv6 = self.ipv6.iter().map(|&words| Ipv6Addr::from(bytemuck::cast::<_, [u8; 16]>(words)).into());
        self.ipv4.iter().map(|&bits| Ipv4Addr::from_bits(bits).into()).chain(ipv6)
    }

    pub(crate) fn recent_blocks(&self, today: Day) -> u64 {
        let blocks = self.blocks.iter().map(|&[day, low, high]| (Day::from_number(day as u16), whole(low, high)));
        recent_blocks(blocks, today)
    }

    /// Less what no filter reads.
    pub(crate) fn as_filtered(self) -> Self {
        Self { as_org: None, passive_dns_hits: 0, blocks: &[], ..self }
    }
}
