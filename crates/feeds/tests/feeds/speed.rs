//! Files that would take many minutes if any part were read again for each of the others.

use std::time::{Duration, Instant};

use crate::check::{options, outcome};

#[test]
fn time_follows_the_size_of_the_file() {
    let long = "1".repeat(1 << 20);
    let attributes = vec![r#"{"type":"domain","value":"a.example","to_ids":true}"#; 10_000].join(",");
    let addresses = vec![r#""a.example""#; 10_000].join(",");
    let tags = vec![r#""lumma""#; 10_000].join(",");
    let files = [
        format!("host,seenAt,source\n\"{}\nb\n", "a\" x".repeat(900_000)),
        format!("{}a.example\n", "#ip,url\n".repeat(20_000)),
        format!(r#"{{"Event":{{"timestamp":"{long}","Attribute":[{attributes}]}}}}"#),
        format!(r#"{{"Event":{{"Object":[{{"timestamp":"{long}","Attribute":[{attributes}]}}]}}}}"#),
        format!(r#"{{"sample":{{"submitted":"{long}"}},"extracted":[{{"config":{{"c2":[{addresses}]}}}}]}}"#),
        format!(r#"{{"Event":{{"Tag":["misp-galaxy:malpedia={long}",{tags}]}}}}"#),
    ];
    for (index, file) in files.iter().enumerate() {
        let start = Instant::now();
        outcome(file.as_bytes(), &options());
        assert!(start.elapsed() < Duration::from_secs(60), "file {index}");
    }
}
