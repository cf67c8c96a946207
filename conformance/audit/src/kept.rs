//! What one version must carry unchanged into the next.

use stocktake_spec::document::{Entry, FormatVersion, State};
use stocktake_spec::rules::Rule;
use stocktake_spec::{ProductId, Version};
use stocktake_suite::catalog::check::check_carried;

use crate::report::Site;

pub(crate) fn header(before: &Version, after: &Version, site: Site) {
    let kind = &after.event.kind;
    // Some writers choose the setting when they create a catalog.
    if before.embargo != after.embargo && kind != "embargo-change" && after.seq > 1 {
        let now = if after.embargo { "on" } else { "off" };
        site.broke(
            Rule::LegalTransition,
            format!("a version of kind {kind:?} turned embargo {now}"),
        );
    }
    if after.retired_through() < before.retired_through() {
        site.broke(Rule::NoResurrection, "retired_through has gone down");
    }
    for section in before.extensions.keys().filter(|name| !after.extensions.contains_key(*name)) {
        site.broke(Rule::KeepsUnknown, format!("the extension {section:?} was dropped"));
    }
}

/// `format` is that of the new version, and so of its writer.
pub(crate) fn product(
    product: &ProductId,
    before: &Version,
    after: &Version,
    format: FormatVersion,
    site: Site,
) {
    for tombstone in after.retired.iter().filter(|tombstone| tombstone.unrecorded) {
        let edition = tombstone.edition_id;
        if before.entry(product, edition).is_some() {
            let message = format!("{edition} of {product} had an entry, yet is marked unrecorded");
            site.broke(Rule::SealOrDiscard, message);
        }
    }
    let Some(old) = before.products.get(product) else { return };
    let Some(new) = after.products.get(product) else {
        return site.broke(Rule::LegalTransition, format!("the product {product} is gone"));
    };
    // A writer may change its own extension, and one of a later format its own fields.
    let carried =
        check_carried(before, &Version { extensions: before.extensions.clone(), ..after.clone() });
    if !carried
        .as_ref()
        .is_err_and(|flaw| flaw.rule == Rule::KeepsUnknown && format >= old.format_version)
    {
        site.hold(carried);
    }
    for was in &old.editions {
        let Some(is) = new.entry(was.edition_id) else { continue };
        for (rule, field) in altered(was, is) {
            site.broke(rule, format!("the {field} of {} of {product} has changed", was.edition_id));
        }
    }
}

fn altered(was: &Entry, is: &Entry) -> impl Iterator<Item = (Rule, &'static str)> {
    let stays_embargoed = (was.state, is.state) == (State::Embargoed, State::Embargoed);
    let fields = [
        (Rule::NotBeforeDue, "release_at", stays_embargoed && was.release_at != is.release_at),
        (Rule::LegalTransition, "artefacts", was.artefacts != is.artefacts),
        (Rule::LegalTransition, "structure_source", was.structure_source != is.structure_source),
        (
            Rule::LegalTransition,
            "state_changed_at",
            was.state == is.state && was.state_changed_at != is.state_changed_at,
        ),
    ];
    fields.into_iter().filter(|field| field.2).map(|(rule, name, _)| (rule, name))
}
