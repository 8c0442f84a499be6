//! `ls --suite`: each item with its command.

use super::Found;
use crate::plan::ItemList;
use formats::suite::Item;
use model::text;
use report::page::{Cell, Line, Section};
use serde_json::json;

pub(super) fn as_data(list: &ItemList, found: &mut Found) {
    let items = list.items.iter().enumerate().map(|(position, admitted)| {
        let (item, argv) = (&admitted.item, admitted.listed_argv(position));
        json!({
            "name": item.subject.name,
            "id": item.rrperf_id,
            "client": item.subject.client,
            "problem": item.subject.problem,
            "fields": item.subject.fields,
            "argv": argv.as_deref().unwrap_or_default(),
            "env": item.env,
            "calls": item.calls,
            "app_time_ns": item.app_time_ns,
            "refusal": argv.as_ref().err(),
        })
    });
    found.data.insert("items".into(), items.collect());
    found.data.insert("notes".into(), list.notes.clone().into());
}

/// In the suite's order; but where an application's times are known, the heaviest first.
pub(super) fn as_table(list: &ItemList, found: &mut Found) {
    let mut listed: Vec<_> = list.items.iter().enumerate().collect();
    listed.sort_by(|(_, a), (_, b)| {
        time_in_application(&b.item).total_cmp(&time_in_application(&a.item))
    });
    // Several clients each list the same calls.
    let client = list
        .items
        .first()
        .map(|admitted| &admitted.item.subject.client);
    let items = listed.iter().map(|(_, admitted)| &admitted.item);
    let on_one_client = items.filter(|item| Some(&item.subject.client) == client);
    let times: Vec<f64> = on_one_client.map(time_in_application).collect();
    let total: f64 = times.iter().sum();

    let columns = [
        "name",
        "id",
        "client",
        "calls",
        "a call in the app",
        "share",
        "command",
    ];
    let lines = listed.into_iter().map(|(position, admitted)| {
        let item = &admitted.item;
        let share = item.app_time_ns.map(|_| time_in_application(item) / total);
        let command = admitted.listed_argv(position);
        Line::new([
            Cell::of(&item.subject.name),
            Cell::maybe(item.rrperf_id.as_deref()),
            Cell::of(&item.subject.client),
            Cell::calls(item.calls),
            Cell::number(item.app_time_ns, text::duration),
            Cell::share(share),
            Cell::of(command.map_or_else(|reason| format!("({reason})"), text::shell_join)),
        ])
    });
    found
        .sections
        .push(Section::whole_table("", columns, lines));
    found
        .remarks
        .push(format!("{}.", text::count(list.items.len(), "item")));
    if total > 0.0 {
        found.remarks.push(heaviest(&times, total));
    }
    found
        .remarks
        .extend(list.notes.iter().map(|note| format!("{note}.")));
}

fn time_in_application(item: &Item) -> f64 {
    item.app_time_ns.unwrap_or(0.0) * item.calls.unwrap_or(1) as f64
}

/// `times` are in descending order.
fn heaviest(times: &[f64], total: f64) -> String {
    let (count, share) = report::compare::bulk(times);
    let subject = if count == 1 {
        "The first is".into()
    } else {
        format!("The first {count} are")
    };
    let percent = 100.0 * share;
    format!(
        "{subject} {percent:.0}% of the {} that these took in the application.",
        text::duration(total)
    )
}
