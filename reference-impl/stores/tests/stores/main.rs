//! Locations, settings and principals. No test here sends a request beyond its own listener.

use std::io::{BufRead, BufReader, Write};
use std::time::{Duration, SystemTime};

use base64::Engine;
use futures::TryStreamExt;
use object_store::{GetOptions, ObjectStoreExt};
use refcat_stores::{Error, Location, Options, Store};

fn open(location: &str, variables: &[(&str, &str)]) -> Result<Store, Error> {
    let environment = variables.iter().map(|&(k, v)| (k.to_owned(), v.to_owned())).collect();
    location.parse::<Location>()?.open(&Options { retries: false, environment: Some(environment) })
}

fn head() -> GetOptions {
    GetOptions { head: true, ..Default::default() }
}

#[test]
fn locations_print_as_they_were_written() {
    for text in ["a/b", "s3://b", "s3://b/x/y", "az://c/x", "abfss://c@a.dfs.core.windows.net/x"] {
        assert_eq!(text.parse::<Location>().unwrap().to_string(), text);
    }
    assert_eq!("file:///a%20b".parse::<Location>().unwrap(), Location::Local("/a b".into()));
}

#[test]
fn a_bad_location_is_refused_without_quoting_its_secret() {
    let bad = ["", "s3:/b", "s3://", "gs://b", "az://c?sig=SECRET", "s3://id:SECRET@b", "file://a"];
    for text in bad {
        let message = text.parse::<Location>().unwrap_err().to_string();
        assert!(!message.contains("SECRET"), "{message}");
    }
}

#[tokio::test]
async fn a_folder_gives_back_small_and_large_files_and_parts_of_them() {
    let folder = tempfile::tempdir().unwrap();
    let objects = open(folder.path().to_str().unwrap(), &[]).unwrap().objects();
    for size in [9, 64 << 10, (64 << 10) + 1] {
        let (path, bytes) = ("file".into(), Vec::from_iter((0..size).map(|at: u32| at as u8)));
        let stored = objects.put(&path, bytes.clone().into()).await.unwrap();
        let got = objects.get(&path).await.unwrap();
        assert_eq!((&got.meta.e_tag, got.meta.size), (&stored.e_tag, size.into()));
        assert_eq!(got.bytes().await.unwrap(), bytes);
        assert_eq!(objects.get_range(&path, 2..5).await.unwrap(), bytes[2..5]);
    }
    let absent = objects.get(&"absent".into()).await;
    assert!(matches!(absent, Err(object_store::Error::NotFound { .. })));
}

#[tokio::test]
async fn a_folder_lists_every_file_across_pages_and_deletes_them() {
    let folder = tempfile::tempdir().unwrap();
    let objects = open(folder.path().to_str().unwrap(), &[]).unwrap().objects();
    let count = async || objects.list(None).try_collect::<Vec<_>>().await.unwrap().len();
    for number in 0..2049 {
        std::fs::write(folder.path().join(number.to_string()), "").unwrap();
    }
    assert_eq!(count().await, 2049);
    objects.delete(&"7".into()).await.unwrap();
    assert_eq!(count().await, 2048);
    let again = objects.delete(&"7".into()).await;
    assert!(matches!(again, Err(object_store::Error::NotFound { .. })));
}

#[tokio::test]
async fn a_folder_is_made_by_the_first_put_and_not_by_opening() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("new 100% é/catalog");
    let objects = open(folder.to_str().unwrap(), &[]).unwrap().objects();
    assert_eq!(std::fs::read_dir(&parent).unwrap().count(), 0);
    objects.put(&"a/b".into(), "x".into()).await.unwrap();
    assert_eq!(std::fs::read(folder.join("a/b")).unwrap(), b"x");
    let reply = objects.get_opts(&"a/b".into(), head()).await.unwrap();
    assert!(reply.extensions.get::<SystemTime>().is_some());
    assert!(open(folder.join("a/b").to_str().unwrap(), &[]).is_err());
}

#[tokio::test]
async fn a_scratch_folder_goes_when_dropped() {
    let parent = tempfile::tempdir().unwrap();
    let scratch = open(parent.path().to_str().unwrap(), &[]).unwrap().scratch("test").unwrap();
    scratch.store().objects().put(&"a/b".into(), "x".into()).await.unwrap();
    assert_eq!(std::fs::read_dir(&parent).unwrap().count(), 1);
    drop(scratch);
    assert_eq!(std::fs::read_dir(&parent).unwrap().count(), 0);
}

#[tokio::test]
async fn a_head_carries_the_servers_date_and_stays_under_the_prefix() {
    for location in ["s3://box/inner", "az://box/inner"] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let reply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nETag: \"1\"\r\n\
                Last-Modified: Thu, 01 Jan 1970 00:00:00 GMT\r\n\
                Date: Thu, 01 Jan 1970 00:01:40 GMT\r\n\r\n";
            socket.write_all(reply.as_bytes()).unwrap();
            request[0].clone()
        });
        let connection = format!("AccountName=a;AccountKey=a2V5;BlobEndpoint={url}");
        let variables = [
            ("AWS_ENDPOINT_URL", url.as_str()),
            ("AWS_ACCESS_KEY_ID", "id"),
            ("AWS_SECRET_ACCESS_KEY", "secret"),
            ("AZURE_STORAGE_CONNECTION_STRING", &connection),
        ];
        let objects = open(location, &variables).unwrap().objects();
        let reply = objects.get_opts(&"file".into(), head()).await.unwrap();
        let date = SystemTime::UNIX_EPOCH + Duration::from_secs(100);
        assert_eq!(reply.extensions.get(), Some(&date));
        assert_eq!(server.join().unwrap(), "HEAD /box/inner/file HTTP/1.1");
    }
}

#[test]
fn missing_settings_are_named() {
    let message = |location, variables| open(location, variables).err().unwrap().to_string();
    let s3 = [("AWS_ENDPOINT_URL", "http://127.0.0.1:1")];
    assert!(message("s3://b", &s3).contains("AWS_ACCESS_KEY_ID"));
    assert!(message("az://c", &[]).contains("AZURE_STORAGE_ACCOUNT_NAME"));
    let azure = [("AZURE_STORAGE_ACCOUNT", "a"), ("AZURE_STORAGE_ENDPOINT", "http://127.0.0.1:1")];
    assert!(message("az://c", &azure).contains("AZURE_STORAGE_ACCOUNT_KEY"));
}

#[tokio::test]
async fn the_principal_comes_from_the_credential_and_is_never_its_secret() {
    let user = open(".", &[]).unwrap().principal().await.unwrap();
    let claims = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(r#"{"oid":"1234"}"#);
    let token = format!("header.{claims}.signature");
    let cases = [
        ("az://c", ("AZURE_STORAGE_TOKEN", token.as_str()), "azure:1234"),
        ("az://c", ("AZURE_STORAGE_SAS_TOKEN", "skoid=5678&sig=secret"), "azure:5678"),
        ("az://c", ("AZURE_STORAGE_KEY", "a2V5"), &user),
        ("s3://b", ("AWS_SECRET_ACCESS_KEY", "secret"), "aws:admin"),
        ("s3://b", ("AWS_SECRET_ACCESS_KEY", "admin"), &user),
    ];
    for (location, credential, expected) in cases {
        let variables = [
            credential,
            ("AZURE_STORAGE_ACCOUNT", "a"),
            ("AZURE_STORAGE_ENDPOINT", "http://127.0.0.1:1"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
            ("AWS_ACCESS_KEY_ID", "admin"),
        ];
        assert_eq!(open(location, &variables).unwrap().principal().await.unwrap(), expected);
    }
}
