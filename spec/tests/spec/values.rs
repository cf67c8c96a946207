//! Instants, ids and hashes have the text that `documents.md` gives them.

use stocktake_spec::document::{Document, Registration};
use stocktake_spec::{EditionId, Instant, Sha256};

use crate::world::id;

#[test]
fn an_instant_is_written_in_utc_with_no_fraction_or_six_digits() {
    for (read, written) in [
        ("2027-01-04T13:30:00.000Z", "2027-01-04T13:30:00Z"),
        ("2027-01-04T13:30:00.25Z", "2027-01-04T13:30:00.250000Z"),
        ("2027-01-04T13:30:00.123456789Z", "2027-01-04T13:30:00.123456Z"),
        ("2027-01-04T08:30:00-05:00", "2027-01-04T13:30:00Z"),
    ] {
        assert_eq!(read.parse::<Instant>().unwrap().to_string(), written);
    }
    assert!("2027-01-04T13:30:00".parse::<Instant>().is_err());
}

#[test]
fn a_registration_rounds_its_time_up() {
    let release_at = "2027-01-04T13:29:59.999001Z".parse().ok();
    let bytes = Registration { format_version: None, edition_id: id(1), release_at }.encode();
    assert!(bytes.ends_with(br#""release_at":"2027-01-04T13:30:00.000Z"}"#));
}

#[test]
fn an_edition_id_is_a_uuid_version_7_that_holds_its_time() {
    let made = EditionId::new(Instant::from_micros(0x0123_4567_89ab * 1000), u128::MAX);
    assert_eq!(made.to_string(), "01234567-89ab-7fff-bfff-ffffffffffff");
    assert_eq!(made.to_string().parse(), Ok(made));
    assert_eq!(made.time().millis(), 0x0123_4567_89ab);
    assert!(made.to_string().to_uppercase().parse::<EditionId>().is_err());
}

#[test]
fn a_hash_is_lower_case_hex() {
    let text = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(Sha256::of(b"abc").to_string(), text);
    assert_eq!(text.parse(), Ok(Sha256::of(b"abc")));
    assert!(text.to_uppercase().parse::<Sha256>().is_err());
}
