//! Plain, hosts and adblock lists: what is an entry, and what lifts one.

use crate::check::{check, check_hosts, check_refused, options};

#[test]
fn an_exception_lifts_its_block_however_it_is_spelled() {
    for exception in ["@@||a.example^", "@@||a.example", "@@|a.example^|", "@@|https://a.example/", "@@a.example"] {
        check_hosts(&format!("||a.example^\n||b.example^\n{exception}\n"), "b.example");
    }
    check_hosts("||a.example^\n||www.a.example^\n@@|a.example^|\n", "www.a.example");
    check_hosts("||a.example^\n||www.a.example^\n||a.example^$badfilter\n", "www.a.example");
    check_hosts("||a.example^$important\n@@||a.example^$important\n", "");
    check_hosts("||a.example^\n@@||a.example/logo.png\n@@||a.example^$image\n", "a.example");
}

#[test]
fn an_exception_holds_in_a_list_that_starts_plain() {
    let bare = "b.example\n".repeat(70);
    let file = format!("c.example\n{bare}||a.example^\n@@||a.example^\n@@||c.example^\n");
    check_hosts(&file, bare.trim_end().replace('\n', " ").as_str());
}

#[test]
fn a_bare_rule_is_a_host_only_to_a_dns_blocker() {
    check_hosts("[Adblock Plus 2.0]\n||a.example^\nbanner.example\n", "a.example");
    check_hosts("||a.example^\nb.example\n", "a.example b.example");
}

#[test]
fn an_address_and_a_word_are_a_mapping_only_in_a_hosts_file() {
    let expected = "list: 2 accepted, 1 skipped, 1 rejected
                    line 1: line has more than one word
                    a.example 2026-12-15T12:00 OSINT unknown undated
                    b.example 2026-12-15T12:00 OSINT unknown undated";
    check("192.0.2.1 Vidar\na.example\nb.example\nff02::1 ip6-allnodes\n", &options(), expected);
}

#[test]
fn a_title_is_ignored_but_a_bad_first_entry_or_a_page_of_prose_is_not() {
    for title in ["Bad domains, December 2026", "Blocklist:", "Our list\n========", "TLP:GREEN"] {
        check_hosts(&format!("{title}\na.example\n"), "a.example");
    }
    for start in ["x..example\nbad", "Vidar 192.0.2.1\nbad", "Access denied\nSorry\nTry later\nOr ask"] {
        check_refused(format!("{start}\nhelp.example\n").as_bytes(), &options(), "rejected (2) than accepted (1)");
    }
}
