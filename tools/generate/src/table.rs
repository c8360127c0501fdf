// SPDX-License-Identifier: GPL-2.0

//! A section of a page that has one Markdown table.

fn line(cells: &[impl AsRef<str>]) -> String {
    let cells: Vec<_> = cells.iter().map(AsRef::as_ref).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// The section's text. `intro` may be empty.
pub fn section<const N: usize>(
    heading: &str,
    intro: &str,
    columns: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut text = format!("\n## {heading}\n\n");
    if !intro.is_empty() {
        text += &format!("{intro}\n\n");
    }
    text += &line(&columns);
    text += &format!("|{}\n", "---|".repeat(N));
    text.extend(rows.into_iter().map(|row| line(&row)));
    text
}

/// The names in backticks, with a space between them.
pub fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names = names.into_iter().map(|name| format!("`{}`", name.as_ref()));
    names.collect::<Vec<_>>().join(" ")
}
