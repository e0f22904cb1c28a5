//! `passiveDnsHits`, from a file in the Common Output Format or from a provider.

mod provider;
mod records;

pub use provider::{Client, Provider, ProviderError, SetupError};
pub use records::{Layout, RecordError, Records, read_summary};
