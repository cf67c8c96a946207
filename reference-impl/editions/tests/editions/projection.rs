//! The Delta projection.

use std::path::Path;

use refcat_catalog::{Catalog, Storage};
use refcat_editions::{Projected, Result, project};

use crate::laptop::{Laptop, append, everything_in, files_in, id, lines, pool_files, refused};

pub async fn run(laptop: &Laptop, target: &Path) -> Result<Projected> {
    let catalog = Catalog::open(&laptop.storage).await?;
    project(&catalog, Storage::local(target)?.objects(), Some(target)).await
}

#[tokio::test]
async fn nothing_of_an_edition_that_is_not_live_is_in_the_projection() {
    let (laptop, target) = (Laptop::new().await, tempfile::tempdir().unwrap());
    let target = target.path();
    let first = laptop.publish("p", "the key,value\nfirst,1\n", &Default::default()).await;
    laptop.publish("p", "the key,value,Leaked\nwrong,2,x\n", &append()).await;
    assert_eq!(run(&laptop, target).await.unwrap().written, ["p/observations"]);
    assert_eq!(run(&laptop, target).await.unwrap(), Projected::default());
    assert!(everything_in(target).contains("wrong"));

    // Delta's kernel reads it back, which also shows that a Delta table loads.
    let mut copy = laptop.begin("copy").await;
    copy.bulk_load(&[target.join("p/observations")], &Default::default()).await.unwrap();
    assert_eq!(lines(&copy.view().unwrap(), "FROM observations").await, ["first|1|", "wrong|2|x"]);

    std::fs::write(target.join("p/observations/part.parquet#1"), "wrong").unwrap();
    laptop.admin().rollback(&id("p"), None, None).await.unwrap();
    laptop.admin().set_embargo(true).await.unwrap();
    laptop.publish("q", "k,value\nembargoed,3\n", &Default::default()).await;
    run(&laptop, target).await.unwrap();
    let all = everything_in(target);
    assert!(
        all.contains("first")
            && !["wrong", "Leaked", "embargoed"].iter().any(|word| all.contains(word))
    );

    laptop.admin().withdraw(&first).await.unwrap();
    assert_eq!(run(&laptop, target).await.unwrap().removed, ["p/observations"]);
    assert_eq!(target.read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn a_damaged_edition_is_left_out_and_a_foreign_target_is_left_alone() {
    let (laptop, target) = (Laptop::new().await, tempfile::tempdir().unwrap());
    laptop.publish("p", "k,value\nstale,1\n", &Default::default()).await;
    let before = files_in(&laptop.folder);
    refused(run(&laptop, &laptop.folder).await, &["something other than a projection"]);
    assert!(files_in(&laptop.folder) == before);

    run(&laptop, target.path()).await.unwrap();
    laptop.publish("p", "k,value\nnew,2\n", &Default::default()).await;
    let file = laptop.folder.join("products/p/data").join(&pool_files(&laptop.live("p").await)[0]);
    std::fs::write(file, "damaged").unwrap();
    assert!(run(&laptop, target.path()).await.unwrap().failed["p"].contains("damaged"));
    assert!(!everything_in(target.path()).contains("stale"));
}
