//! Puts placeholders for the secrets in an item that has just been read.

use formats::suite::{Item, Recipe};
use model::secrets;
use model::text;
use std::sync::Arc;

pub fn conceal(item: &mut Item) {
    let was_cut_from_command = is_cut_from_command(item);
    let mut table = secrets::declared();
    for (name, value) in &mut item.env {
        table.conceal_variable(name, value);
    }
    let mut in_command = Vec::new();
    for words in [Some(&mut item.args[..]), own_words(&mut item.recipe)] {
        let words = words.unwrap_or_default();
        table.conceal_words(words);
        in_command.extend(secrets::variables_for(&*words));
    }
    item.env.values_mut().for_each(|value| table.hide(value));
    // A profiler starts the command through a script, which takes its secrets from the environment.
    for (name, placeholder) in in_command {
        item.env.entry(name).or_insert(placeholder);
    }
    let subject = &mut item.subject;
    table.conceal_fields(&mut subject.fields);
    // The cut may have left a part of a secret, which would not be recognised.
    if was_cut_from_command {
        subject.name = text::clip(&subject.fields["command"], subject.name.chars().count());
    }
    table.hide(&mut subject.name);
}

/// The words of a recipe that the user has written, without the program's own name.
fn own_words(recipe: &mut Recipe) -> Option<&mut [String]> {
    match recipe {
        Recipe::Program {
            source: Some(source),
            ..
        } => Some(&mut Arc::make_mut(source).compile_args),
        Recipe::Program { argv, .. } | Recipe::Argv(argv) => argv.get_mut(1..),
        Recipe::Kernel(kernel) => Some(&mut kernel.compile_args),
        Recipe::Options(_) | Recipe::Tensile(_) => None,
    }
}

fn is_cut_from_command(item: &Item) -> bool {
    let start = item.subject.name.strip_suffix('…');
    let both = start.zip(item.subject.fields.get("command"));
    both.is_some_and(|(start, command)| command.starts_with(start))
}
