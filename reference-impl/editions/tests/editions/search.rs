//! Searching by words and by meaning.

use std::sync::Mutex;

use refcat_editions::{Embedder, Hit, Subject};

use crate::fixtures::{BERRIES_METADATA, berries, ferries, statcan, structures};
use crate::laptop::Laptop;

/// Embeds a text as its letter counts, and remembers what it was asked.
#[derive(Default)]
pub struct Letters {
    id: &'static str,
    calls: Mutex<Vec<Vec<String>>>,
}

impl Letters {
    pub fn take_calls(&self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}

impl Embedder for Letters {
    fn id(&self) -> &str {
        self.id
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        self.calls.lock().unwrap().push(texts.iter().map(|&text| text.into()).collect());
        let count = |text: &str| {
            ('a'..='z').map(|c| text.to_lowercase().matches(c).count() as f32).collect()
        };
        Ok(texts.iter().map(|text| count(text)).collect())
    }
}

fn titles(hits: Vec<Hit>) -> Vec<String> {
    hits.into_iter().map(|hit| hit.title).collect()
}

#[tokio::test]
async fn words_find_records_and_members_and_each_seal_rebuilds_the_index() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let files = [laptop.write("1.csv", berries()), laptop.write("meta.csv", BERRIES_METADATA)];
    copy.bulk_load(&files, &Default::default()).await.unwrap();
    copy.seal(&Default::default()).await.unwrap();
    let view = laptop.view("p").await;
    for (words, first) in [
        ("QUEBEC", "Québec"),
        ("cranberry", "Cranberries, fresh"),
        ("bog horticulture", "Berry harvest, annual"),
        ("title:(\"nova* AND -", "Nova Scotia"),
    ] {
        assert_eq!(titles(view.search(words, usize::MAX).await.unwrap())[0], first);
    }
    assert!(
        view.search("", 5).await.unwrap().is_empty()
            && view.search("nova", 0).await.unwrap().is_empty()
    );

    laptop.publish("p", &statcan(&[("2026", "2.1", "Yukon", "3")]), &Default::default()).await;
    assert_eq!(titles(laptop.view("p").await.search("quebec yukon", 5).await.unwrap()), ["Yukon"]);
}

#[tokio::test]
async fn a_code_is_found_by_its_name_in_any_language() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let files = [
        laptop.write("d.csv", ferries(&["I,01,2024,1,,"])),
        laptop.write("s.xml", structures("North arm", "")),
    ];
    copy.bulk_load(&files, &Default::default()).await.unwrap();
    let view = copy.view().unwrap();
    let member =
        Subject::Member { table: "observations".into(), column: "PORT".into(), code: "01".into() };
    assert!(view.search("quay", 5).await.unwrap().iter().any(|hit| hit.subject == member));
    assert_eq!(titles(view.search("ile", 5).await.unwrap()), ["North arm"]);
}

#[tokio::test]
async fn stored_embeddings_serve_their_own_model_and_no_other() {
    let (laptop, model) = (Laptop::new().await, Letters::default());
    let mut copy = laptop.begin("p").await;
    laptop.load(&mut copy, berries(), &Default::default()).await.unwrap();
    let indexed = copy.build_index(Some(&model)).await.unwrap();
    assert_eq!((indexed.embedded, indexed.carried), (model.take_calls()[0].len(), 0));
    copy.seal(&Default::default()).await.unwrap();

    let view = laptop.view("p").await;
    assert_eq!(
        titles(view.search_by_meaning(&model, "avon aitocs", 1).await.unwrap()),
        ["Nova Scotia"]
    );
    assert_eq!(model.take_calls(), [["avon aitocs"]]);
    let other = Letters { id: "other", ..Default::default() };
    view.search_by_meaning(&other, "x", 1).await.unwrap();
    assert_eq!(other.take_calls()[0].len(), indexed.embedded);
}

#[cfg(feature = "embeddings")]
#[tokio::test]
#[ignore = "needs REFCAT_MODEL, the folder or hub name of all-MiniLM-L6-v2"]
async fn a_real_model_finds_a_member_that_shares_no_word_with_the_question() {
    let name = std::env::var("REFCAT_MODEL").expect("REFCAT_MODEL names a model");
    let model = refcat_editions::SentenceModel::open(&name).await.unwrap();
    let laptop = Laptop::new().await;
    let text = "topic,value\nUnemployment rate,1\nDairy cattle,2\nResidential construction,3\n";
    laptop.publish("p", text, &Default::default()).await;
    let view = laptop.view("p").await;
    for (question, answer) in [
        ("people out of work", "Unemployment rate"),
        ("cows that give milk", "Dairy cattle"),
        ("building new homes", "Residential construction"),
    ] {
        assert!(view.search(question, 1).await.unwrap().is_empty());
        assert_eq!(titles(view.search_by_meaning(&model, question, 1).await.unwrap()), [answer]);
    }
}
