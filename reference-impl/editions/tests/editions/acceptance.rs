//! The RFC's acceptance tests that concern an edition's contents, under the RFC's own ids.

use refcat_catalog::{Catalog, EmbargoReader};
use refcat_editions::{EditionView, SealOptions, WorkingCopy};

use crate::fixtures::{berries, ferries, statcan, structures};
use crate::laptop::{Laptop, append, id, lines, refused};
use crate::search::Letters;

#[tokio::test]
async fn d2_a_catalog_lists_two_products_and_each_has_a_view() {
    let laptop = Laptop::new().await;
    laptop.publish("a", "value\n1\n", &Default::default()).await;
    laptop.publish("b", "value\n2\n", &Default::default()).await;
    let catalog = Catalog::open(&laptop.storage).await.unwrap();
    let mut values = Vec::new();
    for product in catalog.live().products() {
        let edition = catalog.view(product, None).await.unwrap();
        let view = EditionView::open(edition, Some(&laptop.folder)).await.unwrap();
        values.extend(lines(&view, "FROM observations").await);
    }
    assert_eq!(values, ["1", "2"]);
}

#[tokio::test]
async fn d4_only_an_embargo_reader_queries_an_embargoed_edition() {
    let laptop = Laptop::new().await;
    laptop.admin().set_embargo(true).await.unwrap();
    let name = laptop.publish("p", "value\n1\n", &Default::default()).await;
    let public = Catalog::open(&laptop.storage).await.unwrap().view(&id("p"), None).await;
    refused(public.map(drop), &["there is no product p"]);
    let edition = EmbargoReader::new(&laptop.storage).open_edition(&name).await.unwrap();
    let view = EditionView::open(edition, Some(&laptop.folder)).await.unwrap();
    assert_eq!(lines(&view, "FROM observations").await, ["1"]);
}

#[tokio::test]
async fn d9_changing_anything_under_a_sealed_edition_fails_at_open() {
    let laptop = Laptop::new().await;
    laptop.publish("p", &berries(), &Default::default()).await;
    let edition = laptop.live("p").await;
    assert_eq!(edition.manifest().files.len(), 4);
    for file in &edition.manifest().files {
        let (path, open) =
            (laptop.folder.join(edition.path_of(file).as_ref()), laptop.view("p").await);
        let sealed = std::fs::read(&path).unwrap();
        let mut changed = sealed.clone();
        changed[sealed.len() / 2] ^= 1;
        std::fs::write(&path, changed).unwrap();
        let opened = EditionView::open(edition.clone(), Some(&laptop.folder)).await;
        refused(opened.map(drop), &[file.path.as_str(), "changed since it was sealed"]);
        refused(open.query("FROM observations").await, &[file.path.as_str(), "changed"]);
        std::fs::write(&path, sealed).unwrap();
    }
}

#[tokio::test]
async fn d15_a_second_working_copy_is_refused() {
    let laptop = Laptop::new().await;
    let first = laptop.begin("p").await;
    let second =
        WorkingCopy::create(&laptop.storage, &laptop.folder, &id("p"), Default::default()).await;
    refused(second.map(drop), &[&first.name().edition.to_string(), "discard"]);
}

#[tokio::test]
async fn d21_a_second_seal_with_unchanged_text_calls_the_model_zero_times() {
    let (laptop, model) = (Laptop::new().await, std::sync::Arc::new(Letters::default()));
    let with_model = SealOptions { embedder: Some(model.clone()), ..Default::default() };
    let seal = async |text: String, options: &SealOptions| {
        let mut copy = laptop.begin("p").await;
        laptop.load(&mut copy, text, &append()).await.unwrap();
        copy.seal(options).await.unwrap();
        model.take_calls()
    };
    assert!(seal(berries(), &with_model).await.concat().contains(&"Québec".into()));
    assert!(seal(statcan(&[("2026", "1.1", "Québec", "5")]), &with_model).await.is_empty());
    // A seal without the model in between loses none of them.
    seal(statcan(&[("2027", "1.1", "Québec", "6")]), &Default::default()).await;
    assert_eq!(seal(statcan(&[("2027", "2.1", "Yukon", "7")]), &with_model).await, [["Yukon"]]);
}

#[tokio::test]
async fn section_10_two_editions_open_together_resolve_to_their_own_tables() {
    let laptop = Laptop::new().await;
    let mut views = Vec::new();
    for (name, row) in [("North arm", "I,NA,2024,1,,"), ("Far arm", "I,NA,2024,2,,")] {
        let mut copy = laptop.begin("p").await;
        let files =
            [laptop.write("s.xml", structures(name, "")), laptop.write("d.csv", ferries(&[row]))];
        copy.bulk_load(&files, &Default::default()).await.unwrap();
        copy.seal(&Default::default()).await.unwrap();
        views.push(laptop.view("p").await);
    }
    let query = "SELECT OBS_VALUE, items[1].names['en'] FROM observations, metadata.artefacts \
                 WHERE id = 'TEST:CL_PORT(1.0)'";
    assert_eq!(lines(&views[1], query).await, ["2|Far arm"]);
    assert_eq!(lines(&views[0], query).await, ["1|North arm"]);
}
