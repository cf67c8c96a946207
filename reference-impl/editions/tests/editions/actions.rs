//! SDMX-CSV's actions, against a row-by-row model of them.

use std::collections::BTreeMap;

use refcat_editions::LoadOptions;

use crate::fixtures::ferries;
use crate::laptop::{Laptop, append, lines, refused};

const ALL: &str = "FROM observations ORDER BY 1, 2";

#[tokio::test]
async fn each_action_does_what_the_field_guide_says() {
    let laptop = Laptop::new().await;
    let (mut copy, usual) = (laptop.begin("p").await, LoadOptions::default());
    refused(laptop.load(&mut copy, ferries(&["D,NA,,,,"]), &usual).await, &["no rows to delete"]);
    let first = ["I,NA,2024,1,F,a", "I,NA,2025,2,F,b", "I,01,2024,3,F,c", "I,01,2025,4,F,d"];
    laptop.load(&mut copy, ferries(&first), &usual).await.unwrap();

    laptop
        .load(&mut copy, ferries(&["M,NA,2024,NaN,,", "R,NA,2025,20,,"]), &append())
        .await
        .unwrap();
    let expected = ["01|2024|3|F|c", "01|2025|4|F|d", "NA|2024||F|a", "NA|2025|20||"];
    assert_eq!(lines(&copy.view().unwrap(), ALL).await, expected);

    // With no mode, a file that deletes applies to the table and does not replace it.
    let changes = ["D,,2024,,,", "A,01,2024,30,,", "D,01,,,-,", "M,NA,~,,,series"];
    laptop.load(&mut copy, ferries(&changes), &usual).await.unwrap();
    let expected = ["01|2024|30||", "01|2025|4||d", "NA|2025|20||series"];
    assert_eq!(lines(&copy.view().unwrap(), ALL).await, expected);

    refused(
        laptop.load(&mut copy, ferries(&["M,XX,,,,lost"]), &usual).await,
        &["line 2", "no observation"],
    );
    refused(
        laptop.load(&mut copy, ferries(&["M,NA,,5,,"]), &usual).await,
        &["line 2", "no TIME_PERIOD"],
    );
    refused(
        laptop.load(&mut copy, ferries(&["X,NA,2024,5,,"]), &usual).await,
        &["\"X\" is not an action"],
    );
    let mixed = ferries(&["I,NA,2024,5,,"]) + "dataflow,TEST:BUSES(1.0),I,NA,2025,5,,\n";
    refused(laptop.load(&mut copy, mixed, &usual).await, &["line 3", "TEST:BUSES"]);

    laptop.load(&mut copy, ferries(&["D,,,,,"]), &usual).await.unwrap();
    copy.seal(&Default::default()).await.unwrap();
    assert_eq!(
        lines(&laptop.view("p").await, "SELECT count(OBS_VALUE) FROM observations").await,
        ["0"]
    );
}

#[tokio::test]
async fn any_run_of_actions_gives_what_applying_them_one_by_one_does() {
    let laptop = Laptop::new().await;
    let mut copy = laptop.begin("p").await;
    let (mut model, mut state) = (BTreeMap::<[String; 2], [String; 3]>::new(), 7_u64);
    let mut below = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % limit
    };
    for _ in 0..6 {
        let mut rows = Vec::new();
        for at in 0..24 {
            let action = match at {
                0 => "R",
                1 => "D",
                _ => ["M", "M", "R", "D"][below(4) as usize],
            };
            let key = ["P", "T"].map(|letter| match action == "D" && below(4) == 0 {
                true => String::new(),
                false => format!("{letter}{}", below(4)),
            });
            let cells = [(); 3]
                .map(|()| if below(3) == 0 { (below(99) + 1).to_string() } else { String::new() });
            rows.push(format!("{action},{},{}", key.join(","), cells.join(",")));
            let matches =
                |held: &[String; 2]| key.iter().zip(held).all(|(k, h)| k.is_empty() || k == h);
            let given = || (0..3).filter(|at| !cells[*at].is_empty());
            match action {
                "R" => drop(model.insert(key, cells)),
                "M" => {
                    let held = model.entry(key).or_default();
                    given().for_each(|at| held[at] = cells[at].clone());
                }
                _ if given().count() == 0 => model.retain(|held, _| !matches(held)),
                _ => {
                    for (_, held) in model.iter_mut().filter(|(held, _)| matches(held)) {
                        given().for_each(|at| held[at].clear());
                    }
                }
            }
        }
        let text = ferries(&rows.iter().map(String::as_str).collect::<Vec<_>>());
        laptop.load(&mut copy, &text, &append()).await.unwrap();
        let expected: Vec<_> =
            model.iter().map(|(k, v)| format!("{}|{}", k.join("|"), v.join("|"))).collect();
        assert_eq!(lines(&copy.view().unwrap(), ALL).await, expected, "{text}");
    }
    assert!(!model.is_empty());
}
