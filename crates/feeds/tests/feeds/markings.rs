//! TLP markings, wherever a file puts them.

use hostintel_feeds::ReadOptions;

use crate::check::{check_hosts, options, outcome};

const FIELDS: &str = r#""seenAt":"2026-12-01","source":"Manual""#;

#[test]
fn a_marking_restricts_what_it_covers_and_no_more() {
    let cases: &[(&str, &str)] = &[
        ("[Adblock Plus 2.0]\n! TLP:RED\n||a.example^\n", ""),
        ("TLP:AMBER\na.example\n", ""),
        ("Our findings\n# Shared as TLP:AMBER+STRICT\n0.0.0.0 a.example\n", ""),
        ("Our findings (TLP: Red)\na.example\n", ""),
        ("domain,date\n# TLP:RED\na.example,2026-12-01\n", ""),
        ("domain,date\n# Handle as TLP:RED\na.example,2026-12-01\n", ""),
        ("domain,date\nTLP:RED,\na.example,2026-12-01\n", ""),
        ("domain,date,TLP:RED\na.example,2026-12-01,\n", ""),
        ("domain,marking\na.example,TLP:RED\nb.example,TLP:GREEN\n", "b.example"),
        ("domain,TLP Level,team\na.example,RED,\nb.example,GREEN,red\n", "b.example"),
        ("dst_ip,malware,tlp\n192.0.2.1,Dridex,amber\n192.0.2.2,Dridex,\n", "192.0.2.2"),
        ("TLP:CLEAR\nb.example\n# TLP:RED\na.example\n", "b.example"),
        ("domain\nb.example\nTLP:RED\na.example\n", "b.example"),
        ("a.example # TLP:RED\nb.example\n", "b.example"),
        (&format!(r#"{{"host":"a.example",{FIELDS},"marking":"TLP:RED"}}"#), ""),
        (&format!(r#"[{{"host":"a.example",{FIELDS},"marking":"TLP:RED"}}]"#), ""),
        (&format!(r#"[{{"host":"a.example",{FIELDS},"tlpLevel":"amber"}}]"#), ""),
        (&format!("[{{\"host\":\"a.example\",\n{FIELDS},\"tlp\":\"amber\"}}]"), ""),
        (&format!("{{\"host\":\"a.example\",\n{FIELDS},\"tlp\":\"amber\"}}"), ""),
    ];
    for (file, open) in cases {
        check_hosts(file, open);
        let taken = outcome(file.as_bytes(), &ReadOptions { restricted: true, ..options() });
        assert_eq!(taken.iter().filter(|line| line.contains(" restricted")).count(), 1, "{file}");
    }
}

#[test]
fn a_name_or_a_reference_is_no_marking() {
    check_hosts("tlp-red.example\n# See https://blog.example/tlp-amber\nb.example\n", "tlp-red.example b.example");
    check_hosts("domain\ntlp.red.example\nb.example\n", "tlp.red.example b.example");
}
