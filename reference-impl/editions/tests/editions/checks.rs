//! Checks at the seal.

use std::sync::Arc;

use refcat_editions::{Check, Confidentiality, NoRows, Result, SealOptions, WorkingCopy};

use crate::fixtures::{berries, ferries};
use crate::laptop::{Laptop, id, refused};

/// Replaces the table of the WorkingCopy that a refusal left, and tries to seal it.
async fn seal(laptop: &Laptop, text: String, check: impl Check + 'static) -> Result<()> {
    let mut copy = WorkingCopy::resume(&laptop.storage, &laptop.folder, &id("p")).await?;
    laptop.load(&mut copy, text, &Default::default()).await?;
    copy.seal(&SealOptions { checks: vec![Arc::new(check)], ..Default::default() }).await.map(drop)
}

#[tokio::test]
async fn a_restricted_value_stops_the_seal_and_a_suppressed_one_does_not() {
    let laptop = Laptop::new().await;
    drop(laptop.begin("p").await);
    let rows = ["N", "C", "d", "S: Secondary", "F", "", "NA"]
        .map(|flag| format!("I,NA,2024{flag},77,{flag},"));
    let text = ferries(&rows.each_ref().map(String::as_str));
    let message = seal(&laptop, text, Confidentiality).await.unwrap_err().to_string();
    assert!(
        message.contains("4 in all, the first at NA, 2024C, C") && !message.contains("77"),
        "{message}"
    );
    let older = ferries(&["I,NA,2024,1,C,"]).replace("CONF_STATUS", "obs_conf");
    refused(seal(&laptop, older, Confidentiality).await, &["1 in all"]);
    seal(&laptop, ferries(&["I,NA,2024,,C,", "I,NA,2025,1,F,"]), Confidentiality).await.unwrap();
}

#[tokio::test]
async fn a_check_that_cannot_run_says_so_and_does_not_pass() {
    let laptop = Laptop::new().await;
    drop(laptop.begin("p").await);
    refused(
        seal(&laptop, berries(), Confidentiality).await,
        &["no CONF_STATUS or OBS_CONF column"],
    );
    let none = |condition: &str| NoRows(format!("SELECT GEO FROM observations WHERE {condition}"));
    refused(seal(&laptop, berries(), none("PRICE < 0")).await, &["cannot run", "PRICE"]);
    refused(seal(&laptop, berries(), none("VALUE = 0")).await, &["returned rows", "Nova Scotia"]);
    seal(&laptop, berries(), none("VALUE < 0")).await.unwrap();
}
