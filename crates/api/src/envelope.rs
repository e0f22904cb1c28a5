//! The bodies of the list and lookup routes.

use hostintel_export::{Json, write_row};
use hostintel_index::{Selection, Snapshot};
use hostintel_model::{Day, Group, Host, Time};

use crate::params::Query;

/// Most rows are smaller, so most bodies are never moved as they grow.
const ROW_BYTES: usize = 1024;

pub(crate) fn list(snapshot: &Snapshot, selection: &Selection, group: Group, query: &Query, today: Day) -> Json {
    let mut json = Json::with_capacity((selection.rows() as usize + 1) * ROW_BYTES);
    json.raw(r#"{"rows":["#);
    snapshot.each_row(selection, today, |row| write_row(json.next_item(), row));
    write_pagination(json.raw(r#"],"pagination":"#), selection, group, query);
    write_filters(json.raw(r#","filters":"#), query);
    json.raw("}");
    json
}

pub(crate) fn lookup(snapshot: &Snapshot, selection: &Selection, host: &Host, query: &Query, today: Day) -> Json {
    let mut json = Json::with_capacity(ROW_BYTES);
    json.raw(r#"{"host":"#).word(host.as_str()).raw(r#","found":true,"row":"#);
    snapshot.each_row(selection, today, |row| write_row(&mut json, row));
    write_filters(json.raw(r#","filters":"#), query);
    json.raw("}");
    json
}

fn write_pagination(json: &mut Json, selection: &Selection, group: Group, &Query { page, limit, .. }: &Query) {
    let total_pages = selection.total().div_ceil(limit);
    let has_next = page < total_pages;
    let (start_row, end_row) = match selection.rows() {
        0 => (0, 0),
        rows => ((page - 1) * limit + 1, (page - 1) * limit + rows),
    };
    json.raw(r#"{"page":"#).number(page).raw(r#","limit":"#).number(limit);
    json.raw(r#","prev_page":"#).number(page - 1).raw(r#","next_page":"#).number(if has_next { page + 1 } else { 0 });
    json.raw(r#","has_prev":"#).boolean(page > 1).raw(r#","has_next":"#).boolean(has_next);
    json.raw(r#","total_rows":"#).number(selection.total()).raw(r#","total_pages":"#).number(total_pages);
    json.raw(r#","start_row":"#).number(start_row).raw(r#","end_row":"#).number(end_row);
    json.raw(if group == Group::Infostealer { "}" } else { r#","approximate_total":false}"# });
}

fn write_filters(json: &mut Json, query: &Query) {
    json.raw("{");
    if let Some(host) = &query.host {
        json.raw(r#""host":"#).word(host.as_str()).raw(",");
    }
    json.raw(r#""windowDays":"#).number(query.window.days());
    for (field, edge) in [(r#","startAt":"#, query.window.start()), (r#","endAt":"#, query.window.end())] {
        match Time::try_from(edge) {
            Ok(time) if time.timestamp() == edge => json.raw(field).time(time),
            _ => json.raw(field).displayed(edge),
        };
    }
    json.raw(r#","page":"#).number(query.page).raw(r#","limit":"#).number(query.limit).raw("}");
}
