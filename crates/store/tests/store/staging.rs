use super::*;

/// Copies the store as a kill in the middle of `write` would leave it.
fn killed_during(write: impl FnOnce(&mut Store, &mut dyn FnMut(Progress))) -> Place {
    let (live, killed) = (Place::new(), Place::new());
    let mut steps = 0;
    write(&mut live.open(), &mut |_| {
        steps += 1;
        if steps == 2 {
            live.dump_into(&killed);
        }
    });
    killed
}

#[test]
fn a_review_does_not_wait_for_a_large_import_and_sees_none_of_it() {
    let place = Place::new();
    let (store, mut other, start) = (&mut place.open(), place.open(), position(&mut place.open()));
    let deny = Review { decision: Decision::Deny, country: None };
    let outcome = import_with(store, &request("one", PARTIAL), &many(), |_| {
        assert!(place.rows_in("events") > 0 && standing(&mut other).is_empty());
        other.review(&host("a"), deny, "").unwrap();
    });
    let changes = store.view().unwrap().changes_since(start).unwrap();
    assert_eq!(
        changes,
        Some(vec![Change::Review(host("a")), Change::Review(host("a")), Change::Import(outcome.unwrap().id.unwrap())])
    );
}

#[test]
fn a_killed_import_shows_nothing_and_is_swept_when_its_lease_ends() {
    let place = killed_during(|store, progress| drop(import_with(store, &request("one", PARTIAL), &many(), progress)));
    let store = &mut place.open();
    assert!(place.rows_in("events") > 0);
    import(store, "two", PARTIAL, &list("a"));
    assert_eq!((standing(store).as_str(), place.rows_in("staged_batches")), ("a", 1));

    let mut waits = 0;
    let again = import_with(store, &request("one", PARTIAL), &many(), |progress| {
        if progress == Progress::Waiting {
            waits += 1;
            place.pass(4);
        }
    });
    assert_eq!((waits, again.unwrap().counts.added), (3, MANY.into()));
    assert_eq!((place.rows_in("events"), place.rows_in("import_hosts")), (MANY + 1, MANY + 1));
}

#[test]
fn a_failed_import_leaves_no_row() {
    let place = Place::new();
    let store = &mut place.open();
    let fail_late = |_| assert!(place.rows_in("events") <= MANY / 2);
    assert!(
        catch_unwind(AssertUnwindSafe(|| import_with(store, &request("one", PARTIAL), &many(), fail_late))).is_err()
    );
    assert_eq!(["events", "import_hosts", "staged_batches"].map(|table| place.rows_in(table)), [0; 3]);
}

#[test]
fn an_import_that_lost_its_lease_stores_nothing() {
    let place = Place::new();
    let store = &mut place.open();
    import(store, "one", PARTIAL, &many());
    let mut stalled = false;
    let late = import_with(store, &request("one", COMPLETE), &[many(), list("z")].concat(), |_| {
        if !std::mem::replace(&mut stalled, true) {
            place.pass(60);
            import(&mut place.open(), "one", PARTIAL, &list("a"));
        }
    });
    assert!(matches!(late, Err(Error::LeaseLost)));
    assert_eq!(place.rows_in("events"), MANY + 1);
}

#[test]
fn killed_context_shows_nothing() {
    let hits =
        |number| ContextUpdate { passive_dns_hits: Patch::Set(1), ..ContextUpdate::new(host(&format!("h{number}"))) };
    let updates: Vec<_> = (0..MANY).map(hits).collect();
    let place = killed_during(|store, progress| assert_eq!(import_context(store, &updates, progress), MANY.into()));
    let store = &mut place.open();
    assert!(place.rows_in("contexts") > 0 && contexts(store, Scope::All).is_empty());
    place.pass(60);
    import_context(store, &updates[..1], drop);
    assert_eq!(place.rows_in("contexts"), 1);
}
