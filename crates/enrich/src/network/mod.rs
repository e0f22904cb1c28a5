//! `asn`, `asOrg`, `country` and `infraType`, from files that the operator has.

mod infra;
mod mmdb;
mod table;

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use hostintel_model::{Context, Country, Host, InfraType};
pub use infra::Infrastructure;
pub use mmdb::Database;
pub use table::Table;

/// As for imported context records.
const MAX_ORGANISATION_BYTES: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum NetworkError {
    #[error("{name} is a damaged MaxMind DB file: {cause}")]
    Damaged { name: String, cause: String },
    #[error("it is a MaxMind DB file with neither countries nor AS numbers")]
    NoFields,
    #[error("line {line}: {problem}")]
    Line { line: usize, problem: &'static str },
}

/// What one file says of one address.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Placement {
    system: Option<System>,
    country: Option<Country>,
}

/// An autonomous system. Its number and its name always come from the same file.
#[derive(Debug, Clone, PartialEq, Eq)]
struct System {
    number: NonZeroU32,
    name: Option<Arc<str>>,
}

/// How a description treats what a host already has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    /// It stands, and only gaps are filled.
    Keep,
    /// It gives way where the files know the host.
    Replace,
}

/// Everything that was loaded. Of two files that know an address the earlier wins, but databases come before
/// tables, whose country is only where the AS is registered.
#[derive(Default)]
pub struct Atlas {
    pub databases: Vec<Database>,
    pub tables: Vec<Table>,
    pub infrastructure: Infrastructure,
}

impl Atlas {
    /// Writes what the files say into a host's context. What they do not know is left as it is.
    pub fn describe(&mut self, host: &Host, context: &mut Context, existing: Existing) -> Result<(), NetworkError> {
        let own = host.address();
        let addresses = if own.is_some() { own.as_slice() } else { &context.resolved_ips };
        let (mut placement, mut described) = (Placement::default(), addresses);
        for address in addresses {
            placement = self.place(*address)?;
            if placement != Placement::default() {
                described = std::slice::from_ref(address);
                break;
            }
        }
        let may_replace = existing == Existing::Replace;
        let is_in_table = |address: &IpAddr| self.tables.iter().any(|table| table.place(*address).is_some());
        let is_unrouted = placement.system.is_none() && !described.is_empty() && described.iter().all(is_in_table);
        if may_replace && is_unrouted && context.asn.take().is_some() {
            (context.as_org, context.country) = (None, None);
            context.infra_type.take_if(|kind| follows_address(*kind));
        }
        if let Some(System { number, name }) = placement.system
            && (may_replace || context.asn.is_none())
        {
            if context.asn.replace(number).is_some_and(|old| old != number) {
                context.as_org = None;
                context.infra_type.take_if(|kind| follows_address(*kind));
            }
            context.as_org = name.or(context.as_org.take());
        }
        if may_replace || context.country.is_none() {
            context.country = placement.country.or(context.country);
        }
        if may_replace || context.infra_type.is_none() {
            let name = own.is_none().then(|| host.as_str());
            context.infra_type = self.infrastructure.classify(name, described, context.asn).or(context.infra_type);
        }
        Ok(())
    }

    fn place(&mut self, address: IpAddr) -> Result<Placement, NetworkError> {
        let mut found = Placement::default();
        let mut take = |more: &Placement| {
            found.system = found.system.take().or_else(|| more.system.clone());
            found.country = found.country.or(more.country);
        };
        for database in &mut self.databases {
            database.place(address)?.map(&mut take);
        }
        self.tables.iter().filter_map(|table| table.place(address)).for_each(take);
        Ok(found)
    }
}

fn organisation(name: &str) -> Option<Arc<str>> {
    let name = name.trim();
    let name = &name[..name.floor_char_boundary(MAX_ORGANISATION_BYTES)];
    (!name.is_empty() && !name.contains('\0')).then(|| name.into())
}

/// Vendors write `ZZ` for unknown, and registries `EU` and `AP` for a whole region.
fn country(code: &str) -> Option<Country> {
    code.parse().ok().filter(|country: &Country| !["ZZ", "XX", "EU", "AP"].contains(&country.as_str()))
}

/// The other kinds are as a rule told by the name, wherever it points.
pub fn follows_address(kind: InfraType) -> bool {
    matches!(kind, InfraType::Cdn | InfraType::Cloud | InfraType::Hosting | InfraType::Isp)
}
