//! What one key, perhaps stolen, can take from the others.

use super::*;

#[test]
fn a_key_that_never_reads_its_answers_holds_bounded_memory_and_shuts_out_only_itself() {
    let product = prepared(MANY, "limits.buffer_mb = 12");
    let stolen = new_key(&product, "stolen");
    let server = Running::start(product);
    // Different pages, since one page is in memory only once.
    let targets: [fn(usize) -> String; 2] = [|n| format!("/v1/diresearch?limit={}", 5000 - n), |_| LARGE[1].to_owned()];
    for target in targets {
        let mut unread = Vec::new();
        let refusal = (0..10).find_map(|number| {
            let mut client = server.connect();
            let head = client.ask(&target(number), &stolen).head();
            let refusal = (head.status != 200).then(|| Answer { body: client.body(&head).unwrap(), ..head });
            unread.push(client);
            refusal
        });
        assert_eq!(refusal.unwrap().refusal(), "503 unavailable 1");
        assert!((6 << 20..9 << 20).contains(&server.metric("buffered_bytes").unwrap()));
        assert_eq!(server.connect().get(LARGE[1], &server.product.key).body.lines().count(), MANY);
        assert_eq!(server.connect().get(LOOKUP, &stolen).status, 200);
        drop(unread);
        assert_soon(|| server.metric("buffered_bytes"), Some(0));
    }
}

#[test]
fn a_key_that_stalls_its_uploads_shuts_out_only_itself() {
    let product = prepared(1, "limits.buffer_mb = 32");
    let stolen = new_key(&product, "stolen");
    let server = Running::start(product);
    let mut stalled = server.connect();
    stalled.begin_upload(&stolen, 16 << 20);
    let post = |key: &str| {
        let head = format!("POST /v1/match/diresearch HTTP/1.1\r\nX-API-Key: {key}\r\nContent-Length: 10\r\n\r\n");
        server.connect().write(&(head + "h0.example")).answer().refusal()
    };
    assert_eq!([post(&stolen), post(&server.product.key)], ["503 unavailable 1", "200 ok -"]);
}

#[test]
fn a_key_over_its_rate_gets_429_and_the_others_do_not() {
    let product = prepared(1, "limits = { requests_per_minute = 1, burst = 3 }");
    let stolen = new_key(&product, "stolen");
    let server = Running::start(product);
    let mut client = server.connect();
    assert_eq!([(); 4].map(|()| client.get(LOOKUP, &stolen).status), [200, 200, 200, 429]);
    let refusal = client.get("/v1/key", &stolen).refusal();
    let wait: u32 = refusal.strip_prefix("429 rate_limited ").unwrap().parse().unwrap();
    assert!((1..=60).contains(&wait));
    assert_eq!([client.get(LOOKUP, &server.product.key).status, client.get("/readyz", &stolen).status], [200, 200]);
    assert_soon(|| server.product.log().contains(r#"key="stolen" method="GET" route="lookup""#), true);
}
