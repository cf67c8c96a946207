//! What must be true of a version by itself. Only what has changed is looked at.

use stocktake_spec::Version;
use stocktake_spec::document::State;
use stocktake_spec::rules::Rule;
use stocktake_suite::catalog::check::check_version;

use crate::report::Site;
use crate::step::{Step, narrowed};

pub(crate) fn check(step: &Step, version: &Version, is_replica: bool, site: Site) {
    let nothing = Version::default();
    let header = Version { seq: version.seq, event: version.event.clone(), ..nothing.clone() };
    site.hold(check_version(&nothing, &header));
    for product in step.touched(version) {
        let Some(leaf) = version.products.get(product) else { continue };
        // With an actor, so that the lack of one, reported above, hides nothing else.
        let mut part = narrowed(version, product, Some(leaf));
        part.event.actor.push(' ');
        site.hold(check_version(&nothing, &part));
        let is_live = leaf.editions.iter().all(|entry| entry.state == State::Live);
        if is_replica && (!is_live || leaf.editions.is_empty()) {
            let message = format!("this replica shows more of {product} than is live");
            site.broke(Rule::EmbargoInvisible, message);
        }
    }
    if is_replica && !version.retired.is_empty() {
        site.broke(Rule::EmbargoInvisible, "this replica has tombstones");
    }
}
