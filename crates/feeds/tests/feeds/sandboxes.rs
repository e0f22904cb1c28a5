//! Which addresses in a malware configuration are the malware's own.

use crate::check::check_hosts;

#[test]
fn cape_lists_are_split_and_logins_left_out() {
    for (config, hosts) in [
        (r#""Hosts":["a.example,b.example"]"#, "a.example b.example"),
        (r#""C2s":["a.example:80, b.example:81,"]"#, "a.example b.example"),
        (r#""CNCs":["http://a.example/x,http://b.example/y"]"#, "a.example b.example"),
        (r#""CNCs":["http://a.example/x,gate.example"]"#, "a.example"),
        (r#""CNCs":["http://a.example/?to=http://b.example,http://c.example"]"#, "a.example"),
        (r#""CNCs":["ftp://me:pass.example,word.example@ftp.example"]"#, ""),
        (r#""CNCs":["ftp://ftp.victim.example"],"raw":{"Protocol":"FTP"}"#, ""),
        (r#""raw":[{"Protocol":"SMTP"}],"CNCs":["mail.victim.example","https://a.example/"]"#, "a.example"),
    ] {
        check_hosts(
            &format!(r#"{{"info":{{"started":"2026-12-01"}},"CAPE":{{"configs":[{{"X":{{{config}}}}}]}}}}"#),
            hosts,
        );
    }
}

#[test]
fn a_triage_controller_that_is_also_a_login_is_left_out() {
    let report = r#"{"sample":{"submitted":"2026-12-01"},"extracted":[{"config":{
        "c2":["mail.victim.example:587","ftp.victim.example","a.example"],
        "credentials":[{"host":"Mail.victim.example"},{"host":"ftp://ftp.victim.example/"}]}}]}"#;
    check_hosts(report, "a.example");
}
