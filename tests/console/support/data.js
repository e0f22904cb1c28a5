// The tests' own data, dated from now.

export const MARKUP_ORG = '=<img src="x" onerror="alert(1)"><b>Evil</b> & Sons';
export const MARKUP_FAMILY = "<script>alert(1)</script><i>x</i>";
export const LONG_HOST = `${"long".repeat(15)}.${"name".repeat(15)}.example`;
export const [BOTS, BUSY_SAMPLES] = [60, 2100];

export const hash = (number) => number.toString(16).padStart(64, "0");
export const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().replace(/\.\d+/, "");

const sandbox = (host, days, family, port, sample) => ({
  host,
  seenAt: daysAgo(days),
  source: "malwareSample",
  feedType: "c2",
  family,
  port,
  sha256: hash(sample),
});
const report = (host, days, family, source = "threatFeed", feedType = "c2") => ({
  host,
  seenAt: daysAgo(days),
  source,
  feedType,
  family,
});
const times = (count, make) => Array.from({ length: count }, (_, number) => make(number));

export const sightings = [
  sandbox("gate.c2.example", 1, "Lumma Stealer", 443, 1),
  sandbox("gate.c2.example", 3, "Lumma Stealer", 443, 1),
  sandbox("gate.c2.example", 3, "win.vidar", 8080, 2),
  report("gate.c2.example", 5, "lumma"),
  sandbox("twin.example", 2, "lumma", 443, 1),
  report("neighbour.example", 4, "XWorm"),
  report("198.51.100.7", 2, "Cobalt Strike"),
  report("2001:db8::7", 2, "Cobalt Strike"),
  sandbox("markup.example", 2, MARKUP_FAMILY, 80, 3),
  sandbox(LONG_HOST, 2, "longfamily".repeat(20), 80, 4),
  sandbox("old.example", 200, "lumma", 443, 1),
  sandbox("old.example", 210, "lumma", 443, 1),
  report("former.twin.example", 200, "lumma"),
  ...times(BOTS, (number) => report(`bot${number}.example`, 2 + (number % 6), "Mirai", "urlFeed", "distribution")),
  ...times(BUSY_SAMPLES, (number) => sandbox("busy.example", 6 + number / 500, "AsyncRAT", 6606, 1000 + number)),
];

const hosting = { asn: 64500, asOrg: "Example Net", country: "NL", infraType: "hosting", dnsStatus: "resolving" };

export const contexts = [
  {
    host: "gate.c2.example",
    ...hosting,
    resolvedIps: ["203.0.113.5"],
    passiveDnsHits: 41,
    blocks: { [daysAgo(1).slice(0, 10)]: 12 },
  },
  { host: "neighbour.example", ...hosting, resolvedIps: ["203.0.113.5"] },
  { host: "198.51.100.7", ...hosting },
  { host: "markup.example", asn: 64501, asOrg: MARKUP_ORG, country: "DE" },
  { host: LONG_HOST, asn: 64502, asOrg: "Wide".repeat(40), resolvedIps: ["2001:db8:1111:2222:3333:4444:5555:6666"] },
];
