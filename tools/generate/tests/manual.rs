// SPDX-License-Identifier: GPL-2.0

//! The manual is up to date and short, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const MOST_WORDS: usize = 26_000;

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(TOP).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let pages: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .collect();
    assert!(!pages.is_empty());
    pages
}

fn read(page: &Path) -> String {
    fs::read_to_string(page).unwrap()
}

/// The anchor that GitHub gives to each heading of a page.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let heading = heading.trim_start_matches(['#', ' ']).to_lowercase();
        let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
        heading.replace(is_dropped, "").replace(' ', "-")
    };
    let text = read(page);
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

#[test]
fn the_generated_files_are_up_to_date() {
    let mut generate = Command::new(env!("CARGO_BIN_EXE_generate"));
    let done = generate.arg("--check").current_dir(TOP).output().unwrap();
    let complaint = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "{complaint}");
}

#[test]
fn the_manual_stays_short() {
    let pages = pages_in("Documentation");
    let count = |page: &PathBuf| read(page).split_whitespace().count();
    let words: usize = pages.iter().map(count).sum();
    assert!(words < MOST_WORDS, "Documentation/ has {words} words");
}

#[test]
fn every_link_has_its_target() {
    let mut broken = Vec::new();
    for page in [pages_in("."), pages_in("Documentation")].concat() {
        let text = read(&page);
        let links = text.split("](").skip(1);
        let links = links.filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).contains(&anchor.into())
            {
                broken.push(format!("{:?}: {link}", page.file_name().unwrap()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
