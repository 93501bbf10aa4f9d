//! Guesses what a misspelt name was meant to be.

/// Longer texts are not names, and comparing them takes quadratic time.
const LONGEST_NAME: usize = 128;
/// A longer list of choices is no help to read.
const MOST_LISTED: usize = 16;

/// The choice that is a few keystrokes from `name`, if there is one.
pub fn nearest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_lowercase();
    let tolerance = name.len().div_ceil(3);
    choices
        .into_iter()
        .filter(|choice| choice.len().abs_diff(name.len()) <= tolerance)
        .map(|choice| (strsim::osa_distance(&name, &choice.to_lowercase()), choice))
        .filter(|&(distance, _)| distance <= tolerance)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, choice)| choice)
}

/// A help line for a name that is none of `choices`: the nearest one, or else a list.
pub fn suggest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    if let Some(choice) = nearest(name, choices.iter().copied()) {
        return format!("did you mean `{choice}`?");
    }
    let listed = choices[..choices.len().min(MOST_LISTED)].join("`, `");
    match choices.len() {
        0 => "there are none to choose from".to_owned(),
        1 => format!("the only choice is `{listed}`"),
        2..=MOST_LISTED => format!("the choices are `{listed}`"),
        all => format!("the choices are `{listed}` and {} more", all - MOST_LISTED),
    }
}
