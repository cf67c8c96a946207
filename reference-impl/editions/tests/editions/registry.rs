//! Pulling from an SDMX REST service, which a thread of the test stands in for.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use refcat_editions::sdmx::{FlowRef, Registry, preflight};
use refcat_editions::{LoadOptions, Result, WorkingCopy};

use crate::fixtures::{ferries, structures, structures_json};
use crate::laptop::{Laptop, lines, refused};

/// Answers each request with the next queued reply.
#[derive(Clone, Default)]
struct Service {
    url: String,
    replies: Arc<Mutex<VecDeque<String>>>,
    targets: Arc<Mutex<Vec<String>>>,
}

impl Service {
    fn start(path: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service = Self {
            url: format!("http://{}{path}", listener.local_addr().unwrap()),
            ..Self::default()
        };
        let shared = service.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().map(Result::unwrap) {
                let head = BufReader::new(&socket).lines().map(Result::unwrap);
                let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
                shared.targets.lock().unwrap().push(head[0].split(' ').nth(1).unwrap().into());
                let reply = shared.replies.lock().unwrap().pop_front().unwrap();
                socket.write_all(reply.as_bytes()).unwrap();
            }
        });
        service
    }

    fn queue(&self, status: u16, body: &str, length: usize) {
        let head = format!(
            "HTTP/1.1 {status} X\r\nRetry-After: 0\r\nConnection: close\r\nContent-Length: {length}"
        );
        self.replies.lock().unwrap().push_back(format!("{head}\r\n\r\n{body}"));
    }

    fn answer(&self, status: u16, body: &str) {
        self.queue(status, body, body.len());
    }

    async fn pull(&self, copy: &mut WorkingCopy, data: Option<&LoadOptions>) -> Result<()> {
        let mut transaction = copy.transaction();
        transaction.pull(&Registry::new(&self.url)?, &"TEST:FERRIES".parse()?, data).await?;
        transaction.commit().await
    }
}

#[tokio::test]
async fn a_pull_loads_structures_and_data_and_records_their_source() {
    let (laptop, service) = (Laptop::new().await, Service::start("/rest/"));
    let (mut copy, data, all) =
        (laptop.begin("p").await, ferries(&["I,NA,2024,1,,"]), LoadOptions::default());
    service.answer(404, "");
    refused(service.pull(&mut copy, Some(&all)).await, &["has nothing"]);
    (0..4).for_each(|_| service.answer(503, ""));
    refused(service.pull(&mut copy, Some(&all)).await, &["503", "Try again later"]);
    service.answer(200, &structures("North arm", ""));
    service.queue(200, &data, data.len() + 9);
    refused(service.pull(&mut copy, Some(&all)).await, &["broke off"]);
    assert!(copy.view().unwrap().artefacts().is_empty());

    service.targets.lock().unwrap().clear();
    service.answer(200, &structures("North arm", ""));
    service.answer(429, "");
    service.answer(200, &data);
    service.pull(&mut copy, Some(&all)).await.unwrap();
    let targets = service.targets.lock().unwrap()[..2].to_vec();
    assert_eq!(
        targets,
        [
            "/rest/dataflow/TEST/FERRIES/latest?references=descendants",
            "/rest/data/TEST,FERRIES,1.0/all"
        ]
    );
    copy.seal(&Default::default()).await.unwrap();
    let view = laptop.view("p").await;
    assert_eq!(lines(&view, "SELECT PORT, OBS_VALUE FROM observations").await, ["NA|1"]);
    let source = view.edition().unwrap().manifest().structure_source.clone().unwrap();
    assert_eq!(format!("{}/", source.registry), service.url);
    assert_eq!(
        (&*source.query, source.fingerprints.len()),
        ("dataflow/TEST/FERRIES/1.0?references=descendants", 4)
    );
}

#[tokio::test]
async fn the_preflight_reports_pending_editions_whose_structures_were_edited_in_place() {
    let (laptop, server, service) =
        (Laptop::new().await, Laptop::new().await, Service::start("/sdmx/v2"));
    for (at, product) in [(&laptop, "uploaded"), (&server, "live"), (&server, "embargoed")] {
        at.admin().set_embargo(product == "embargoed").await.unwrap();
        let mut copy = at.begin(product).await;
        service.answer(200, &structures("North arm", ""));
        service.pull(&mut copy, None).await.unwrap();
        copy.seal(&Default::default()).await.unwrap();
    }
    server.admin().upload(&laptop.live("uploaded").await, None).await.unwrap();

    service.answer(200, &structures_json().to_string());
    let unchanged = preflight(&server.storage).await.unwrap();
    assert_eq!((unchanged.editions, unchanged.drifts.len()), (2, 0));
    let asked = service.targets.lock().unwrap()[3..].to_vec();
    assert_eq!(asked, ["/sdmx/v2/structure/dataflow/TEST/FERRIES/1.0?references=descendants"]);

    service.answer(200, &structures("Far arm", ""));
    let drifts = preflight(&server.storage).await.unwrap().drifts;
    let products: Vec<_> = drifts.iter().map(|drift| drift.product_id.as_str()).collect();
    assert_eq!(products, ["embargoed", "uploaded"]);
    assert_eq!(
        drifts[0].changed,
        ["urn:sdmx:org.sdmx.infomodel.codelist.Codelist=TEST:CL_PORT(1.0)"]
    );

    service.answer(403, "");
    let drifts = preflight(&server.storage).await.unwrap().drifts;
    assert!(drifts[1].changed.is_empty() && drifts[1].unchecked.as_ref().unwrap().contains("403"));
}

#[test]
fn a_registry_holds_no_secret_and_a_dataflow_no_path() {
    for url in ["http://me:secret@127.0.0.1/", "http://127.0.0.1/?key=secret", "file:///secret"] {
        assert!(!Registry::new(url).err().unwrap().to_string().contains("secret"));
    }
    for flow in ["FERRIES", "TEST:..", "TEST:A/B", "TEST:A(1?x)", "TEST:A B"] {
        refused(flow.parse::<FlowRef>(), &["not a dataflow"]);
    }
}
