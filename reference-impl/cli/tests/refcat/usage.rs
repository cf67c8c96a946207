//! First steps, and mistakes on the command line.

use serde_json::{Value, json};

use crate::desk::Desk;

#[test]
fn an_edition_inherits_replaces_and_drops_files() {
    let (desk, [old, live]) = Desk::with_rates();
    let public = &desk.json(0, "editions cat rates")[0];
    assert_eq!((&public["edition_id"], &public["previous"]), (&json!(live), &json!(old)));
    desk.write("notes/é 1.txt", "kept");
    desk.write("notes/.DS_Store", "litter");
    desk.ok("add cat rates notes");
    desk.says(1, "begin cat rates", &["has a WorkingCopy already"]);
    desk.ok("seal cat rates");
    assert_eq!(desk.served("cat", "rates"), "two");
    desk.ok("begin cat rates");
    desk.ok("remove cat rates table.csv");
    desk.ok("seal cat rates");
    let files = desk.json(0, "files cat rates");
    assert_eq!((files.as_array().unwrap().len(), &files[0]["name"]), (1, &json!("notes/é 1.txt")));
}

#[test]
fn many_products_go_in_as_one_version_and_one_is_read_by_its_leaf_alone() {
    let (desk, _) = Desk::with_rates();
    desk.write("tree/rates/table.csv", "three");
    desk.write("tree/prices/table.csv", "2.1");
    desk.write("tree/stray.csv", "no product's");
    desk.says(2, "add-all cat tree", &["stray.csv"]);
    desk.remove("tree/stray.csv");
    desk.ok("add-all cat tree");
    assert_eq!(desk.json(0, "seal cat --all")["seq"], 3);
    assert_eq!(desk.served("cat", "prices"), "2.1");
    desk.remove(&desk.leaf(3, "prices"));
    assert_eq!(desk.served("cat", "rates"), "three");
    desk.says(1, "get cat prices table.csv", &["is damaged"]);
}

#[test]
fn a_location_that_is_no_catalog_is_left_as_it_was() {
    let desk = Desk::new();
    desk.write("papers/notes.txt", "mine");
    desk.says(2, "create papers", &["not empty"]);
    for line in [
        "products @",
        "status @",
        "verify-catalog @",
        "add @ p papers",
        "admin fold @",
        "admin backup @ b",
    ] {
        for place in ["papers", "absent"] {
            desk.says(2, &line.replace('@', place), &["no catalog here"]);
        }
    }
    assert_eq!(desk.files("").keys().collect::<Vec<_>>(), ["papers/notes.txt"]);
    assert_eq!(desk.json(2, "products absent")["error"]["code"], "not-a-catalog");
    assert!(!desk.ends(2, "products az://box/x?sig=HUSH").said().contains("HUSH"));
}

#[test]
fn doctor_warns_of_a_synced_folder_and_its_bundle_holds_no_credential() {
    let mut desk = Desk::new();
    desk.variables.push(("AZURE_STORAGE_ACCOUNT_KEY".into(), "HUSH".into()));
    desk.ok("create Dropbox/cat");
    desk.says(0, "doctor Dropbox/cat --bundle bundle.json", &["WARNING", "synced folder"]);
    let bundle: Value = serde_json::from_str(&desk.read("bundle.json")).unwrap();
    assert_eq!(bundle["variables_set"], json!(["AZURE_STORAGE_ACCOUNT_KEY"]));
    assert!(!bundle.to_string().contains("HUSH"));
    desk.says(2, "doctor Dropbox/cat --bundle bundle.json", &["cannot write bundle.json"]);
}

#[test]
fn stored_text_cannot_drive_the_terminal() {
    let (desk, _) = Desk::with_rates();
    desk.ok("admin embargo cat on --reason \u{1b}[2J");
    assert!(!desk.ok("admin history cat").contains('\u{1b}'));
    assert_eq!(desk.json(0, "admin history cat --since 2")[0]["reason"], "\u{1b}[2J");
}

#[test]
fn completions_know_every_command() {
    let desk = Desk::new();
    let (script, names) =
        (desk.ok("completions bash"), [desk.commands(""), desk.commands("admin")]);
    assert!(names.iter().all(|names| names.len() > 10));
    assert!(names.concat().iter().all(|name| script.contains(name)));
}
