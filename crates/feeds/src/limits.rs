//! How much a file may ask of us. Each limit is far above what real files need.

/// Bytes in one line, in one JSON value that we keep, and in one run of blank space.
pub const MAX_RECORD_BYTES: usize = 4 << 20;
/// Hosts, times ports or families, that one record may give.
pub const MAX_RECORD_ENTRIES: usize = 50_000;
/// Levels of arrays and objects in a JSON document. A sandbox's process tree takes two for each generation.
pub const MAX_NESTING: usize = 512;
/// Lines that the quoted cells of one table row may span. Past that, the quote is taken for a stray one.
pub const MAX_ROW_LINES: usize = 100;
/// Bytes that one archive unpacks to. The ratio is not limited: honest lists repeat themselves as much as bombs do.
pub const MAX_UNPACKED_BYTES: u64 = 8 << 30;
pub const MAX_ZIP_MEMBERS: usize = 100_000;
/// Indicators and relationships of a STIX bundle, or exceptions of an adblock list. Each holds up to 16 bytes.
pub const MAX_CROSS_REFERENCES: usize = 8_000_000;
/// Malware and marking objects of a STIX bundle, or events of a MISP manifest.
pub const MAX_DEFINITIONS: usize = 250_000;
/// Bytes in a guard list, a file of ranges or a galaxy, which are read whole.
pub const MAX_REFERENCE_BYTES: usize = 256 << 20;
/// How far ahead of our clock a time may be.
pub const MAX_SECONDS_AHEAD: i64 = 24 * 60 * 60;
