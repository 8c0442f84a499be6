//! Items that come ready-made for one client, from a rocRoller checkout, a Tensile config or an application.

use super::Target;
use super::item::{Item, KernelRecipe, Recipe};
use crate::rrperf::{self, Request};
use crate::tensile;
use model::abilities::Needs;
use model::error::{Error, Result};
use model::problem::Fields;
use model::record::Subject;
use std::path::Path;
use system::files;

pub(super) fn checkout_items(listed: rrperf::Listed) -> impl Iterator<Item = Item> {
    let id = listed.id.clone();
    entry_items(listed).into_iter().map(move |item| Item {
        rrperf_id: id.clone(),
        ..item
    })
}

fn entry_items(listed: rrperf::Listed) -> Vec<Item> {
    if listed.kind == "TensileRun"
        && let Some(config) = listed.argv.get(1)
    {
        let selections = tensile::Selection::of_entry(Path::new(config), listed.argv.clone());
        return selections.into_iter().map(tensile_item).collect();
    }
    let subject = Request::from_argv(&listed.argv).subject();
    vec![Item::new(subject, Recipe::Argv(listed.argv))]
}

pub fn tensile_item(selection: tensile::Selection) -> Item {
    let config = files::stem(&selection.config);
    let mut subject = Subject {
        name: format!("tensile_{config}"),
        client: rrperf::TENSILE_CLIENT.into(),
        problem: None,
        fields: [("config".to_owned(), config)].into(),
    };
    if selection.named
        && let Some(group) = &selection.group
    {
        subject.name += &format!("_{group}");
        subject.fields.insert("group".into(), group.clone());
    }
    Item::new(subject, Recipe::Tensile(selection))
}

/// The items on each of the `targets`. Another client than an item's own gets only its problem.
pub(super) fn reassign(items: &[Item], targets: &[Target]) -> Result<Vec<Item>> {
    let mut reassigned = Vec::new();
    for target in targets {
        if target.needs() != Needs::Problem {
            return Err(Error::input(format!(
                "--client {} needs a YAML suite that names the program; `gemmprof ls --format yaml` writes one to start from",
                target.name()
            )));
        }
        reassigned.extend(items.iter().map(|item| hand_over(item.clone(), target)));
    }
    Ok(reassigned)
}

fn hand_over(mut item: Item, target: &Target) -> Item {
    // A config's problems are known only once Tensile has run it.
    if item.subject.client == target.name() || matches!(item.recipe, Recipe::Tensile(_)) {
        return item;
    }
    item.subject.client = target.name().into();
    item.recipe = match target {
        Target::Client(_) => Recipe::Options(Fields::new()),
        Target::Kernel(kernel) => Recipe::Kernel(KernelRecipe::plain(kernel)),
    };
    if item.subject.problem.is_some() {
        item.subject.fields.retain(|name, _| name == "name");
    }
    item
}
