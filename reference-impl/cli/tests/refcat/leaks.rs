//! Searches everything that crosses the embargo boundary for what must not.

use stocktake_spec::Sha256;

use crate::desk::{Desk, FUTURE, table};

/// The commands of those who build editions, and so are inside the boundary. Every other command
/// at the top level is searched, including any that is added later.
const INSIDE: [&str; 13] = [
    "admin",
    "create",
    "begin",
    "add",
    "add-all",
    "load",
    "pull",
    "remove",
    "working",
    "seal",
    "discard",
    "repair",
    "drop-table",
];
/// These count embargoed editions for the operator, but name none.
const COUNTING: [&str; 3] = ["status", "doctor", "verify-catalog"];

/// Embargoes an edition in each way that there is. Returns their ids, and every other secret.
fn embargo(desk: &Desk) -> (Vec<String>, Vec<String>) {
    let options = format!("{FUTURE} --reason SECRET-REASON");
    desk.ok("admin embargo cat on");
    desk.write("SECRET-NAME.csv", "SECRET-BYTES");
    desk.ok("add cat rates SECRET-NAME.csv");
    let cancelled = desk.seal("cat", "rates", "SECRET-BYTES 1", &options);
    desk.ok(&format!("admin cancel cat rates {cancelled}"));
    let next = desk.seal("cat", "rates", "SECRET-BYTES 2", &options);
    let first = desk.seal("cat", "unannounced", "SECRET-BYTES 3", &options);
    desk.ok("create build");
    let uploaded = desk.seal("build", "incoming", "SECRET-BYTES 4", "");
    desk.ok(&format!("admin upload cat incoming --from build {FUTURE}"));
    let ids = vec![cancelled, next, first, uploaded];
    let mut secrets =
        ["SECRET", "2091-03-05", "unannounced", "incoming"].map(String::from).to_vec();
    for (path, bytes) in desk.files("cat/products") {
        if ids.iter().any(|id| path.contains(id)) && !path.contains("decided") {
            secrets.push(Sha256::of(&bytes).to_string());
        }
    }
    secrets.extend(ids.clone());
    (ids, secrets)
}

/// What each command says about `product`, as text and as JSON, with its name taken out.
fn transcript(desk: &Desk, commands: &[String], catalog: &str, product: &str) -> String {
    let mut all = String::new();
    for command in commands {
        let shapes = match &**command {
            "watch" => vec!["--polls 1".into()],
            "doctor" => vec![String::new()],
            "status" => vec!["--grace 0s --pending-max 0s".into(), "--prometheus".into()],
            "verify-catalog" => vec![String::new(), "--find-newest-consistent".into()],
            _ => vec![String::new(), product.into(), format!("{product} table.csv")],
        };
        for (shape, json) in shapes.iter().flat_map(|shape| [(shape, ""), (shape, "--json")]) {
            let ran = desk.run(&format!("{command} {catalog} {shape} {json}"));
            all += &format!("{command} {:?} {}\n", ran.status, ran.said().replace(product, "P"));
        }
    }
    all
}

fn public_commands(desk: &Desk) -> Vec<String> {
    desk.commands("").into_iter().filter(|name| !INSIDE.contains(&&**name)).collect()
}

fn stored(desk: &Desk, folder: &str) -> String {
    let files = desk.files(folder);
    files.iter().map(|(path, bytes)| format!("{path} {}", String::from_utf8_lossy(bytes))).collect()
}

#[track_caller]
fn assert_clean(haystack: &str, secrets: &[String]) {
    for line in haystack.lines() {
        assert!(!secrets.iter().any(|secret| line.contains(secret)), "this leaks: {line}");
    }
}

#[test]
fn nothing_embargoed_reaches_the_replica_or_a_public_command() {
    let (desk, _) = Desk::with_rates();
    let public = public_commands(&desk);
    let mut steady = public.clone();
    steady.retain(|name| name != "watch" && !COUNTING.contains(&&**name));
    desk.ok("admin export cat replica --live-only");
    let before = (desk.files("replica"), transcript(&desk, &steady, "cat", "rates"));
    assert!(before.1.contains("two"));

    let (ids, secrets) = embargo(&desk);
    desk.ok("admin export cat replica --live-only");
    assert_eq!((desk.files("replica"), transcript(&desk, &steady, "cat", "rates")), before);
    assert_eq!(
        transcript(&desk, &steady, "cat", "unannounced"),
        transcript(&desk, &steady, "cat", "never-made")
    );
    desk.ok("admin export cat fresh --live-only");
    assert_clean(&stored(&desk, "fresh"), &secrets);
    for catalog in ["cat", "fresh"] {
        assert_clean(&transcript(&desk, &public, catalog, "rates"), &secrets);
    }
    desk.says(1, &format!("get cat rates {}", &table("rates", &ids[1])[4..]), &["has no file"]);

    // The search finds each secret where it is meant to be.
    let inside = stored(&desk, "cat");
    let mut named = secrets.iter().filter(|secret| secret.len() < 64);
    assert!(named.all(|secret| inside.contains(secret)));
    assert!(secrets.iter().any(|secret| secret.len() == 64 && inside.contains(secret)));
}

#[test]
fn reports_of_damage_name_nothing_embargoed_unless_asked() {
    let (desk, _) = Desk::with_rates();
    let (ids, secrets) = embargo(&desk);
    let public = public_commands(&desk);
    desk.write(&table("rates", &ids[0]), "changed");
    desk.write(&format!("cat/products/unannounced/{}/manifest.json", ids[2]), "{");
    desk.write(&format!("cat/pending/incoming/{}.json", ids[3]), r#"{"release_at":"2091-03-05"}"#);
    assert_clean(&transcript(&desk, &public, "cat", "rates"), &secrets);
    desk.says(1, "verify-catalog cat --show-embargoed", &[&ids[0], &ids[2]]);
    desk.says(1, "doctor cat --show-embargoed --bundle one.json", &[&ids[0], &ids[2], &ids[3]]);
    assert_clean(&desk.read("one.json"), &secrets);

    // A parser quotes what it stumbles on.
    let head = crate::desk::root(desk.json(0, "admin embargo cat")["seq"].as_u64().unwrap());
    desk.write(&head, desk.read(&head).replace("\"unannounced\"", "\"unannounced!\""));
    assert_clean(&transcript(&desk, &public, "cat", "rates"), &secrets);
    desk.says(1, "doctor cat --show-embargoed", &["unannounced!"]);
}
