//! What a client sees of each fault.

use std::io::{Read, Write};
use std::net::TcpStream;

use object_store::{Error, ObjectStoreExt, PutMode};
use stocktake_endpoint::{Activity, Dialect, Endpoint, Stop};
use stocktake_faults::{Answer, Fault, Guided, Quirks, Step, Verb};

use crate::{drive, with_client};

#[test]
fn each_fault_reaches_the_client_and_leaves_what_it_should() {
    let cases = [
        (Fault::Error, "failed", false),
        (Fault::LostReply, "failed", true),
        (Fault::Late, "failed", true),
        (Fault::Resent, "exists", true),
        (Fault::Conflict, "exists", false),
    ];
    for dialect in [Dialect::S3, Dialect::Azure] {
        for (fault, heard, lands) in cases {
            let step = |verb, path: &str, fault| Step {
                task: 0,
                verb,
                path: path.into(),
                occurrence: 0,
                fault,
            };
            let steps = [step(Verb::Start, "", None), step(Verb::Create, "a", Some(fault))];
            let (result, events) =
                with_client(dialect, Quirks::default(), &mut Guided::new(&steps), async |store| {
                    match store.put_opts(&"a".into(), "x".into(), PutMode::Create.into()).await {
                        Ok(_) => "stored",
                        Err(Error::AlreadyExists { .. }) => "exists",
                        Err(_) => "failed",
                    }
                });
            assert_eq!(result.unwrap(), heard, "{dialect:?} {fault:?}");
            assert_eq!(events.iter().any(|e| e.effect.is_some()), lands, "{dialect:?} {fault:?}");
        }
    }
}

#[test]
fn a_shuffled_listing_in_pages_names_every_object_once() {
    use futures::TryStreamExt;
    let quirks = Quirks { shuffled_listings: true, page_size: Some(2), ..Default::default() };
    for dialect in [Dialect::S3, Dialect::Azure] {
        let names: Vec<_> = (0..7).map(|n| format!("folder/{n}")).collect();
        let written = names.clone();
        let (listed, events) = with_client(dialect, quirks, &mut Guided::new(&[]), async |store| {
            for name in written {
                store.put(&name.into(), "x".into()).await.unwrap();
            }
            store.list(None).map_ok(|meta| meta.location.to_string()).try_collect().await
        });
        let mut listed: Vec<_> = listed.unwrap().unwrap();
        assert_ne!(listed, names);
        listed.sort();
        assert_eq!(listed, names);
        assert_eq!(events.iter().filter(|event| event.verb == Verb::List).count(), 4);
    }
}

/// Sends each text on a connection of its own, and returns the replies to those that are whole.
fn raw(requests: &'static [&str]) -> (Result<Vec<String>, Stop>, Vec<Answer>) {
    let endpoint = Endpoint::bind(&["box"]).expect("loopback has a free port");
    let url = endpoint.environment().into_iter().find(|(name, _)| *name == "AWS_ENDPOINT_URL");
    let address = url.expect("S3 is served").1.replace("http://", "");
    let send = move |request: &&str| -> std::io::Result<String> {
        let mut socket = TcpStream::connect(&address)?;
        socket.write_all(request.as_bytes())?;
        let mut reply = [0; 1000];
        let length = if request.ends_with("\r\n\r\n") { socket.read(&mut reply)? } else { 0 };
        Ok(String::from_utf8_lossy(&reply[..length]).into_owned())
    };
    let work = move || requests.iter().map(|r| send(r).unwrap_or_default()).collect();
    let (result, events) =
        drive(endpoint, Quirks::default(), &mut Guided::new(&[]), Activity::default(), work);
    (result, events.iter().filter(|e| e.verb.is_storage()).map(|e| e.answer).collect())
}

#[test]
fn half_a_body_stores_nothing_and_date_is_the_simulated_clock() {
    let (replies, answers) = raw(&[
        "PUT /box/a HTTP/1.1\r\nContent-Length: 8\r\n\r\nhalf",
        "HEAD /box/a HTTP/1.1\r\n\r\n",
    ]);
    assert_eq!(answers, [Answer::NotFound]);
    assert!(replies.unwrap()[1].contains("Date: Mon, 04 Jan 2027 13:30:00 GMT\r\n"));
}

#[test]
fn a_call_that_is_not_implemented_is_named_and_not_guessed_at() {
    let (result, answers) = raw(&["PUT /box/a?tagging HTTP/1.1\r\n\r\n"]);
    assert!(result.unwrap_err().to_string().ends_with("PUT /box/a?tagging"));
    assert_eq!(answers, []);
}
